"""Sizes past which a model is refused. All are far above real models."""

MAX_FILE_BYTES = 4 << 30  # after unpacking
MAX_NESTING = 100_000  # of a JSON document
MAX_OBJECT_NESTING = 150  # of attributes and items; a pipeline inside another takes three
MAX_CONTAINER_NESTING = 16  # of dicts, lists and archives round a model
MAX_CODECS = 3  # one inside another
MAX_FILES = 10_000  # in an archive or a directory
MAX_MEMBERS = 100_000  # of all of a model's wrappers together
MAX_MEMBER_NESTING = 64
MAX_FEATURES = 1 << 26
MAX_OUTPUTS = 1 << 16
MAX_LEAVES = 1 << 28  # in all trees together
MAX_OBLIVIOUS_DEPTH = 16
MAX_SET_BYTES = 1 << 30  # category sets, once they are bitsets
