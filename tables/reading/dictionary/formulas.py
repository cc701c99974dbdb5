"""What a REDCap calculated field can come to, as far as its formula shows."""

import re

_TOKEN = re.compile(r""""[^"]*"|'[^']*'|\[[^]]*\]|.""", re.DOTALL)
_DEEPEST = 100


def whole_results(formula: str, depth: int = 0) -> set[int] | None:
    """Give the whole numbers that nested `if`s pick among, or None if it may give any other.

    >>> whole_results('if([mrs] = "", "", if([mrs] > 2 or [dead(1)] = "1", 1, 0))')
    {0, 1}
    >>> whole_results("if([a] > 0, [a], 0)"), whole_results("if([a], 1, 0) + if([b], 1, 0)")
    (None, None)
    """
    text = formula.strip()
    if literal := re.fullmatch(r"""(["']?)(-?\d{1,9}|NaN|)\1""", text):
        return {int(literal[2])} if literal[2] not in ("", "NaN") else set()
    call = re.fullmatch(r"(?is)(if)?\s*\((.*)\)", text)
    arguments = _arguments(call[2]) if call and depth < _DEEPEST else []
    if not call or len(arguments) != (3 if call[1] else 1):
        return None
    results: set[int] = set()
    for branch in arguments[-2:]:
        if (found := whole_results(branch, depth + 1)) is None:
            return None
        results |= found
    return results


def _arguments(text: str) -> list[str]:
    """Split at the outermost commas, or give nothing if a bracket closes the call early."""
    arguments, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token == "(") - (token == ")")
        if depth < 0:
            return []
        if token == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += token
    return arguments
