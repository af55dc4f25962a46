"""Input past these limits is refused."""

MAX_COLUMNS = 20_000
MAX_ROW_BYTES = 16 << 20
MAX_NESTING = 32
# A compressed file may grow to the larger of these two.
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 256 << 20


def expands_too_far(packed: int, unpacked: int) -> bool:
    return unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * packed)
