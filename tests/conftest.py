import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

from infobound.cli.main import main


@pytest.fixture(scope="session")
def at_most():
    """Whether so many misses in so many runs fit a miss rate of ``rate``, at the 0.1% level."""
    return lambda misses, runs, rate: misses <= binom.ppf(0.999, runs, rate)


@pytest.fixture(scope="session")
def draw():
    """Rows (t, y) from a joint table."""

    def rows(joint, count, rng):
        joint = np.asarray(joint)
        return np.divmod(rng.choice(joint.size, count, p=joint.ravel() / joint.sum()), joint.shape[1])

    return rows


@pytest.fixture(scope="session")
def customers():
    """A table of mixed columns with gaps, its label ``churn``, and each row's true probability of "yes"."""

    def table(rows, seed=0):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(
            {
                "age": rng.integers(18, 80, rows),
                "spend": np.round(rng.lognormal(4, 1, rows), 2),
                "plan": rng.choice(["basic", "plus", "None", "O'Neil"], rows),
                "branch": rng.choice(["007", "010", "123"], rows),
                "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), unit="D"),
                "online": rng.random(rows) < 0.5,
            }
        )
        frame.loc[rng.random(rows) < 0.15, "spend"] = np.nan
        logit = (
            -2.5
            + 2.5 * (frame.age < 35)
            + 2 * frame.plan.isin(["None", "O'Neil"])
            + 2 * frame.spend.isna()
            - 1.5 * (frame.joined > "2021-06-01")
            + 1.0 * frame.online
        ).to_numpy()
        chance = 1 / (1 + np.exp(-logit))
        return frame, pd.Series(np.where(rng.random(rows) < chance, "yes", "no"), name="churn"), chance

    return table


@pytest.fixture
def command(capsys):
    """Run the command line; returns the exit status, standard output and standard error."""

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return ended.value.code or 0, printed.out, printed.err

    return run
