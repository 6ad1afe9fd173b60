def survey(
    data: bytes, separator: int, newline: int, quoting: bool, padded: bool, last: bool
) -> tuple[int, int, int, bool]:
    """The bytes that whole records fill, their line ends, their separators, and whether quotes are paired.

    If `last`, all of `data` counts. If `padded`, spaces may come between a separator and a quote.
    """
