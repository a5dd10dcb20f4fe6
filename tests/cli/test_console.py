import logging

from donorpool.cli import console


def test_stages_are_shown_only_once_a_run_is_long(capsys, monkeypatch):
    monkeypatch.setattr(console, "QUIET_SECONDS", 3600)
    stages = console._ProgressHandler()
    stages.handle(logging.makeLogRecord({"msg": "Reading", "levelno": logging.INFO}))
    assert capsys.readouterr().err == ""
    stages._end_quiet()
    stages.handle(logging.makeLogRecord({"msg": "Writing", "levelno": logging.INFO}))
    assert [line.split()[-1] for line in capsys.readouterr().err.splitlines()] == ["Reading", "Writing"]
