import json

import pytest

from tests.experiments.logs import lines
from tests.tools.conftest import Cli


class ExperimentCli(Cli):
    def analyse(self, log, *arguments):
        """The JSON report on events, or on a log's text or bytes."""
        self.write("log.jsonl", log if isinstance(log, str | bytes) else lines(log))
        return json.loads(self("experiment", "report", "log.jsonl", "--json", *arguments).stdout)

    def arms(self, log, *arguments):
        (experiment,) = self.analyse(log, *arguments)["experiments"]
        return experiment["arms"]


@pytest.fixture
def cli(gearbox, tmp_path):
    return ExperimentCli(gearbox, tmp_path)
