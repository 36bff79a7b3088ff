"""`infobound distill`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from infobound.cli.app import app
from infobound.cli.jobs import Ending, Guarantee
from infobound.cli.options import Floor, Groups, ReadFlags, StudentFlags, Weights, bundled, parse_floor
from infobound.cli.output import note, progress_bar
from infobound.cli.search import Neighbours
from infobound.files.options import ReadOptions


@app.command()
@bundled
def distill(
    texts: Annotated[Path, Argument(metavar="TEXTS", help="A .txt file with one text a line, or a table.")],
    teacher: Annotated[str, Option(metavar="NAME", help="A Hugging Face model or a folder.")],
    student: Annotated[list[str], Option(metavar="NAME", help="The same, or static (repeatable).")],
    flags: ReadFlags,
    ending: Ending,
    guarantee: Guarantee,
    training: StudentFlags,
    floor: Floor = None,
    min_recall: Annotated[
        float | None, Option(help="Certify this share of a text's k nearest under the teacher.")
    ] = None,
    k: Neighbours = None,
    teacher_prompt: Annotated[
        str | None, Option(metavar="TEXT", help='Goes before each text for the teacher, such as "query: ".')
    ] = None,
    choose: Annotated[str | None, Option(metavar="NAME", help="Take this certified student.")] = None,
    width: Annotated[
        list[int] | None, Option(metavar="N", help="A length for the student's vector (repeatable).")
    ] = None,
    rate_weight: Annotated[
        list[float] | None,
        Option(metavar="λ", help="The weight of HSIC (repeatable); by default 0.01, 0.05, 0.2."),
    ] = None,
    triples: Annotated[
        Path | None, Option(metavar="FILE", help="Anchor, positive and negative texts for the second stage.")
    ] = None,
    cost: Annotated[Literal["size", "hsic"], Option(help="What to minimise.")] = "size",
    column: Annotated[str | None, Option(metavar="COL", help="The table's column of texts.")] = None,
    groups: Groups = None,
    weights: Weights = None,
    batch_size: Annotated[int, Option(help="Texts or triples in a training step.")] = 128,
    learning_rate: Annotated[
        float | None, Option(help="By default 0.01 in the fast mode and 0.0001 in the full.")
    ] = None,
) -> None:
    """The smallest text encoder that provably keeps a teacher's information or its neighbours."""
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
