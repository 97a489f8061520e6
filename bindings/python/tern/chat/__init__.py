"""`tern-chat`: text in and out of `tern-lm`, with no PyTorch."""


class ChatError(Exception):
    """Something that the user can mend. Its message is all that they see."""
