"""A multilabel model is counted as a binary one, with a row for each pair of a row and a tag.

The tag is the pair's first segment. Its label is one of the texts below, or else the text that
could not be read as a list.
"""

TAG_SEGMENT = "class"
MOST_TAGS = 200  # as many as one segment keeps apart

HAS_TAG = "has tag"
LACKS_TAG = "lacks tag"
HAS_UNSCORED_TAG = "other tags"  # it lacks the tag, and lists one that the model gives no score
PAIR_LABEL_CODES = {LACKS_TAG: 0, HAS_UNSCORED_TAG: 0, HAS_TAG: 1}


def in_rows(pairs: int, tags: int) -> int:
    """Rounded up, so that a row which counts for only some of its tags still shows."""
    return -(-pairs // max(tags, 1))
