"""The words of printed guarantees."""


def sampling(grouped: bool) -> str:
    if grouped:
        return "for a random row of a random group, if the groups are independent draws from one source"
    return "if the rows are independent draws from one source"


def assumptions(grouped: bool) -> list[str]:
    independence = (
        "Groups are independent draws from one source. The guarantee is about a random row of a random "
        "group, so every group counts alike, whatever its size."
        if grouped
        else "Rows are independent draws from one source. Repeated rows of one customer, patient or "
        "document are not: declare them as groups."
    )
    return [
        "I(T;Y) is mutual information: how much knowing T lowers the uncertainty about Y. Zero means no "
        "link, and one bit (0.693 nats) is worth one answer to an even yes-or-no question.",
        independence,
        "New rows come from the same source. Nothing is promised once the data drift.",
        "This was the only attempt. Trying seeds or floors until one passes voids the guarantee.",
    ]
