import socket


def test_the_demo_runs_every_job_and_leaves_no_process(machine):
    machine.cold = True
    done = machine("demo")
    assert machine.processes() == []
    lines = done.stdout.splitlines()
    assert len(lines + done.stderr.splitlines()) <= 48
    assert "after:  hit rate 92.9%" in done.stdout
    assert "/fish/coelacanth" in done.stdout
    assert "57 URLs have 7 faults" in done.stdout
    assert "Trawl has 24, rightly dated" in done.stdout
    assert "holding hands so we do not drift apart" in done.stdout
    assert "admin:********@" in done.stdout
    assert "wet-paint" not in done.stdout
    assert [line.split()[0] for line in lines if "harbour.test" in line] == ["worse", "worse", "better"]
    assert "trawl serve" in lines[-1]
    assert lines[-1].endswith("/runs/demo-census")

    assert machine.status("demo-census")["outcomes"] == {"ok": 193, "dns_not_found": 8, "not_http": 1}
    assert machine.processes() == []
    suggested = next(line for line in lines if "trawl show" in line).split()[1:4]
    assert "Grade F, score 15" in machine(*suggested).stdout.partition("kindly-forum.test (rank 15")[2]
    assert "The lamp is lit" in machine("report", "demo-census", "-o", "-").stdout


def test_the_demos_shell_says_when_its_port_is_taken(machine):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = machine("demo", "--shell", "--port", taken.getsockname()[1], code=1)
    assert "choose another with --port" in done.stderr
