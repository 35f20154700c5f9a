"""Metadata as msgpack, JSON, YAML and assembly."""
