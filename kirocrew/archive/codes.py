"""The errors of backups and transcript files."""

import enum

from kirocrew.errors import N_, ErrorCode


@enum.unique
class ArchiveCode(ErrorCode):
    FILE_UNREADABLE = 400, N_("A file could not be read.")
    NOT_A_BACKUP = 400, N_("This is not a sound backup, so nothing was changed.")
    FILE_EXISTS = 409, N_("That file exists, and was left as it is. Choose another name.")
    NO_STORE = 409, N_("This data folder has no store yet.")
