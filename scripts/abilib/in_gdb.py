# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Runs in gdb on the object that layout.py compiles, and prints its types in words that no compiler chose."""
import os
import re
from collections.abc import Iterator
from typing import Any

import gdb  # type: ignore[import-not-found,import-untyped,unused-ignore]

COMPOUNDS = {gdb.TYPE_CODE_STRUCT: "struct", gdb.TYPE_CODE_UNION: "union", gdb.TYPE_CODE_ENUM: "enum"}
ours: dict[str, Any] = {}


def short(name: str) -> str:
    return re.sub(r"ionic::(detail::)?", "", name)


def template_arguments(kind: Any) -> Iterator[str]:
    for index in range(8):
        try:
            argument = kind.template_argument(index)
        except RuntimeError:
            return
        yield spell(argument) if isinstance(argument, gdb.Type) else str(int(argument))


def spell(kind: Any) -> str:
    """Also notes each of our types that it meets, to be described in turn."""
    if re.fullmatch(r"__[bl]e\d+", kind.name or ""):
        return str(kind.name[2:])
    if kind.code == gdb.TYPE_CODE_TYPEDEF:
        return spell(kind.target())
    if kind.code in (gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_REF):
        return spell(kind.target()) + "*"
    if kind.code == gdb.TYPE_CODE_ARRAY:
        return f"{spell(kind.target())}[{kind.range()[1] + 1}]"
    if kind.code in (gdb.TYPE_CODE_FUNC, gdb.TYPE_CODE_METHOD):
        return f"({', '.join(spell(each.type) for each in kind.fields())}) -> {spell(kind.target())}"
    if kind.code == gdb.TYPE_CODE_METHODPTR:
        return spell(kind.target())
    if kind.code == gdb.TYPE_CODE_INT and kind.name != "char":
        return f"{'i' if kind.is_signed else 'u'}{8 * kind.sizeof}"
    if not kind.name:
        return f"{COMPOUNDS[kind.code]} {{ {'; '.join(line.strip() for line in members(kind))} }}"
    if "<" in kind.name:
        return f"{short(kind.name.partition('<')[0])}<{', '.join(template_arguments(kind))}>"
    if kind.name.startswith("ionic::"):
        ours.setdefault(kind.name, kind)
    return short(kind.name)


def members(kind: Any) -> Iterator[str]:
    if kind.code == gdb.TYPE_CODE_ENUM:
        yield from (f"{each.name.rpartition('::')[2]} = {each.enumval}" for each in kind.fields())
        return
    for each in kind.fields():
        if not hasattr(each, "bitpos"):
            yield f"{each.name} = {int(gdb.parse_and_eval(f'{kind.name}::{each.name}'))}"
            continue
        bits = f", {each.bitsize} bits from bit {each.bitpos % 8}" if each.bitsize else ""
        yield f"{each.bitpos // 8:3} {short(each.name or '-')}: {spell(each.type)}{bits}"


def describe(kind: Any) -> list[str]:
    alignment = f", aligned to {kind.alignof}" if kind.alignof > 8 else ""  # below that, gdb overlooks packing
    return [f"{COMPOUNDS[kind.code]} {short(kind.name)}: size {kind.sizeof}{alignment}",
            *(f"    {line}" for line in members(kind))]


def main() -> None:
    gdb.execute("set language c++")
    headers = os.environ["HEADERS"].split("\n")
    unit = gdb.lookup_global_symbol("probe").symtab
    lines = set()
    for symbol in [*unit.global_block(), *unit.static_block()]:
        what, _, name = symbol.name.rpartition("::")
        if what == "constant":
            lines.add(f"constant {name} = {int(symbol.value())}")
        elif what == "function":
            lines.add(f"function {name}{spell(symbol.type).removesuffix('*')}")
        elif symbol.symtab and os.path.realpath(symbol.symtab.fullname()) in headers:
            if symbol.addr_class == gdb.SYMBOL_LOC_TYPEDEF and symbol.type.code in COMPOUNDS and "<" not in symbol.name:
                ours[symbol.name] = symbol.type
            elif symbol.addr_class == gdb.SYMBOL_LOC_CONST and not symbol.type.name:  # of an unnamed enum
                lines.add(f"constant {symbol.name} = {int(symbol.value())}")
    described: dict[str, list[str]] = {}
    while waiting := ours.keys() - described.keys():
        described |= {name: describe(ours[name]) for name in waiting}
    print("\n".join(sorted(lines) + [line for name in sorted(described, key=short) for line in described[name]]))


main()
