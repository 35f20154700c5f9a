"""Metadata as msgpack, JSON, YAML and assembly."""

MSGPACK_MAP_TAGS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
