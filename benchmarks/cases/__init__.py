"""What benchmarks.scaling times: a case for every public call and command."""

from benchmarks.cases import commands, compression, information, neural, posteriors, solvers

CASES = {
    case.title: case
    for module in (information, compression, solvers, posteriors, neural, commands)
    for case in module.CASES
}
