def test_the_demo_runs_every_job_and_leaves_no_process(machine):
    done = machine("demo")
    assert "It was DNS" in done.stdout
    assert machine.processes() == []
    assert machine.status("demo-census")["outcomes"] == {"ok": 193, "dns_not_found": 8, "not_http": 1}
    assert "/fish/coelacanth" in done.stdout
    assert machine.processes() == []
