"""The refusals that are particular to cron."""

import enum

from kirocrew.errors import N_, ErrorCode


@enum.unique
class CronCode(ErrorCode):
    INVALID_SCHEDULE = 400, N_("A job needs exactly one schedule: a cron expression, an interval or a time.")
    INVALID_CRON = 400, N_("A cron expression has five fields: minute, hour, day of month, month and day of week.")
    INVALID_TIME = 400, N_("The time must be a date and a time of day, such as 2030-01-31 09:00.")
    UNKNOWN_TIMEZONE = 400, N_("No time zone has that name. Use one such as Europe/Berlin.")
    SCHEDULE_NEVER_DUE = 400, N_("This schedule has no time in the future.")
    INVALID_JOB_ACTION = 400, N_("A job needs either a message or a command.")
    CRON_PAUSED_BY_OWNER = 403, N_("The owner paused this job, and only the owner can start it again.")
    CRON_NOT_FOUND = 404, N_("There is no such job.")
    CRON_NOT_APPROVED = 409, N_("This job is waiting for the owner's approval.")
    CRON_FROM_SUBAGENT = 409, N_("A sub-agent's chat ends with its task, so it cannot have a job.")
    TOO_MANY_JOBS = 429, N_("There are too many jobs. Delete some first.")
