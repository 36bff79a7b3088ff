"""`infobound distill`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from infobound.cli.app import app
from infobound.cli.jobs import Ending, Guarantee
from infobound.cli.options import Groups, ReadFlags, StudentFlags, Weights, bundled, parse_floor
from infobound.cli.output import note, progress_bar
from infobound.cli.search import Neighbours
from infobound.files.options import ReadOptions


@app.command()
@bundled
def distill(
    texts: Annotated[Path, Argument(metavar="TEXTS", help="A .txt file with one text a line, or a table.")],
    teacher: Annotated[
        str, Option(metavar="NAME", help="The model to imitate: a Hugging Face name or a folder.")
    ],
    student: Annotated[
        list[str],
        Option(
            metavar="NAME",
            help="A smaller model to train, or static for a fast table of token vectors (repeatable).",
        ),
    ],
    flags: ReadFlags,
    training: StudentFlags,
    ending: Ending,
    guarantee: Guarantee,
    floor: Annotated[
        str | None,
        Option(
            "--floor",
            metavar="FLOOR",
            help="How much information about the teacher's vectors to keep: an amount, or a share such "
            "as 90%.",
        ),
    ] = None,
    min_recall: Annotated[
        float | None,
        Option(
            help="Certify that the student finds this share of the --k texts that the teacher finds nearest."
        ),
    ] = None,
    k: Neighbours = None,
    teacher_prompt: Annotated[
        str | None, Option(metavar="TEXT", help='Goes before each text for the teacher, such as "query: ".')
    ] = None,
    choose: Annotated[
        str | None, Option(metavar="NAME", help="Take this certified student, such as one from the menu.")
    ] = None,
    width: Annotated[
        list[int] | None, Option(metavar="N", help="A length for the student's vector (repeatable).")
    ] = None,
    rate_weight: Annotated[
        list[float] | None,
        Option(
            metavar="λ",
            help="The weight in training of HSIC, a penalty on what the student keeps of its input "
            "(repeatable); by default 0.01, 0.05 and 0.2.",
        ),
    ] = None,
    triples: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Rows of a text, a like one and an unlike one (anchor, positive, negative), for a second "
            "stage of training.",
        ),
    ] = None,
    cost: Annotated[
        Literal["size", "hsic"], Option(help="What the winner has least of: parameters, or HSIC.")
    ] = "size",
    column: Annotated[str | None, Option(metavar="COL", help="The table's column of texts.")] = None,
    groups: Groups = None,
    weights: Weights = None,
    batch_size: Annotated[int, Option(help="Texts or triples in a training step.")] = 128,
    learning_rate: Annotated[
        float | None,
        Option(help="The step size of training; by default 0.01 with --mode fast, and 0.0001 with full."),
    ] = None,
) -> None:
    """Train a small text encoder to stand in for a large one.

    The smallest student wins that provably keeps what you ask of the teacher, with --floor or --min-recall.
    With neither you get a menu: several students with lower bounds that all hold together.
    """
    from infobound import neural
    from infobound.files.texts import read_texts, read_triples

    wanted = parse_floor(floor)
    lines, grouping = read_texts(texts, flags.options, column, groups)
    weighing = read_texts(texts, flags.options, column or str(lines.name), [weights])[1] if weights else None
    note(f"Read {len(lines):,} texts from {texts.name}.")
    rows = None if triples is None else read_triples(triples, ReadOptions(encoding=flags.encoding))
    with progress_bar() as progress:
        result = neural.distill(
            lines,
            teacher=teacher,
            student=student,
            floor=wanted,
            min_recall=min_recall,
            k=k,
            teacher_prompt=teacher_prompt,
            widths=width or None,
            rate_weights=rate_weight or None,
            triples=rows,
            cost=cost,
            groups=grouping,
            weights=weighing,
            batch_size=batch_size,
            learning_rate=learning_rate,
            progress=progress,
            **guarantee.arguments,
            **vars(training),
        )
    if choose is not None:
        result = result.choose(choose)
    ending.finish(result, certified=bool(result.certified))
    if result.chosen is None and result.selection.available:
        note("Run the same command with --choose NAME to take one student; nothing is trained again.")
