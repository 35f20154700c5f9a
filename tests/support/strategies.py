"""Hypothesis strategies for metadata."""

from hypothesis import strategies as st

import hsamd

LOOKALIKES = [
    "n",
    "Y",
    "no",
    "ON",
    "true",
    "False",
    "null",
    "~",
    "12",
    "-3",
    "0x1f",
    "08",
    "1e3",
    "inf",
    "NaN",
    ".inf",
    "",
]
AWKWARD = [
    "a;b",
    "a//b",
    "/*a",
    "it's",
    '"',
    "a: b",
    "a #b",
    "- a",
    "a,b",
    " a",
    "a\\n",
    "a\nb",
    "\t",
    "é",
    "%s",
    "[",
    "<<",
]
ascii_text = st.text(st.characters(min_codepoint=1, max_codepoint=126), max_size=8)
text = st.sampled_from(LOOKALIKES + AWKWARD) | ascii_text | st.text("λ中😀\x85\u2028 a", max_size=4)
counts = st.integers(0, 2**32 - 1) | st.integers(0, 300)
scalars = (
    text | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.integers(0, 1) | st.sampled_from([1.5, -0.25, 1.0])
)
unknown_keys = st.sampled_from([".custom", ".x.y", "vendor.data", "name", "size", ".ünknown"])
portable_values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, min_size=1, max_size=3) | st.dictionaries(unknown_keys, inner, max_size=3),
    max_leaves=6,
)
"""What LLVM's own tools can carry too."""
any_values = st.recursive(
    scalars | st.none() | st.floats() | st.binary(max_size=4) | st.text(max_size=5) | st.just("\udcff"),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.text(max_size=3) | text | st.integers(-5, 5), inner, max_size=3)
    ),
    max_leaves=8,
)


def _values_of(enumeration):
    return st.sampled_from([member.value for member in enumeration if member != "default"])


def documents(unknown_values=None, kinds=None):
    """Complete, valid documents with V3 keys."""

    def maps(required, optional):
        known = st.fixed_dictionaries(required, optional=optional)
        unknown = (
            st.dictionaries(unknown_keys, unknown_values, max_size=2) if unknown_values is not None else st.just({})
        )
        return st.builds(dict.__or__, known, unknown)

    arguments = maps(
        {
            ".size": counts,
            ".offset": counts,
            ".value_kind": st.sampled_from(kinds) if kinds else _values_of(hsamd.ValueKind),
        },
        {
            ".name": text,
            ".type_name": text,
            ".value_type": _values_of(hsamd.ValueType),
            ".address_space": _values_of(hsamd.AddressSpace),
            ".access": _values_of(hsamd.Access),
            ".is_const": st.booleans(),
        },
    )
    figures = "kernarg_segment_size kernarg_segment_align group_segment_fixed_size private_segment_fixed_size"
    figures += " wavefront_size sgpr_count vgpr_count max_flat_workgroup_size"
    kernels = maps(
        {".name": text, ".symbol": text} | {f".{name}": counts for name in figures.split()},
        {
            ".args": st.lists(arguments, max_size=4),
            ".language": _values_of(hsamd.Language),
            ".reqd_workgroup_size": st.lists(counts, min_size=3, max_size=3),
            ".uses_dynamic_stack": st.booleans(),
            ".workgroup_processor_mode": st.integers(0, 1),
        },
    )
    root = {"amdhsa.version": st.just([1, 2]), "amdhsa.kernels": st.lists(kernels, max_size=3)}
    return maps(root, {"amdhsa.printf": st.lists(text, max_size=2)})
