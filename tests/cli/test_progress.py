from types import SimpleNamespace

from tgen.cli import progress


def lines_of(total, arrivals, monkeypatch, capsys):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    with progress.Progress(total) as shown:
        shown.update(0)
        for done, clock.now in enumerate(arrivals, 1):
            shown.update(done)
    return capsys.readouterr().err.splitlines()


def test_a_slow_first_chunk_does_not_count_towards_the_time_left(monkeypatch, capsys):
    lines = lines_of(81, [10 + n / 5 for n in range(81)], monkeypatch, capsys)
    assert lines[:2] == ["1/81 chunks (1%)", "26/81 chunks (32%), 5.0 a second, 11 s left"]


def test_a_short_job_ends_with_its_overall_rate(monkeypatch, capsys):
    lines = lines_of(4, [2, 2, 2, 2], monkeypatch, capsys)
    assert lines[-1] == "4/4 chunks (100%), 2.0 a second"
