def test_the_demo_runs_every_job_and_leaves_no_process(machine):
    machine.cold = True
    done = machine("demo")
    assert "It was DNS" in done.stdout
    assert "after:  hit rate 92.9% (hit 13, miss 1)" in done.stderr
    assert machine.processes() == []
    assert machine.status("demo-census")["outcomes"] == {"ok": 193, "dns_not_found": 8, "not_http": 1}
    assert "/fish/coelacanth" in done.stdout
    assert "The audit of 51 pages has 5 errors and 2 warnings" in done.stderr
    assert machine.processes() == []
    assert "holding hands so we do not drift apart" in done.stdout
    assert "kindly-forum.test    15  ok       200     Nginx 1.24.0, grade F, score 15" in done.stdout
    assert "Grade F, score 15" in done.stdout.partition("kindly-forum.test (rank 15")[2]
    assert "wet-paint" not in done.stdout
    assert [line.split()[0] for line in done.stdout.splitlines() if "harbour.test" in line]
    report = machine.settings.home / "demo-census.html"
    *earlier, last = done.stderr.splitlines()
    assert f"Report: {report}" in earlier
    assert "`trawl serve`" in last
    assert last.endswith("/runs/demo-census")
    assert "The lamp is lit" in report.read_text()
