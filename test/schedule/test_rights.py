"""Jobs from agents and apps never get more than their makers have."""

import json

from support import apps
from support.cron import HOUR, Job, add

ASKS = {"tool": "rm -r build", "ask": True}
DIGEST = {"name": "Digest", "message": "Write the digest", "every": HOUR}


def calls(tool, **arguments):
    return {"mcp": tool, "arguments": arguments}


async def test_an_agents_job_does_nothing_until_the_owner_approves_it_and_never_gets_trust(crew, script):
    await crew.create()
    await crew.create("other")
    await crew.ok("POST", "/api/chat/mode", {"slot": "main", "mode": "trust"})
    owners = await add(crew, enabled=False)
    grabs = {"mode": "trust", "command": "id", "slot": "other", "deliver_to": "other", "approved": True}
    script.then(calls("cron_add", **DIGEST, **grabs), calls("cron_remove", id=owners.id), calls("cron_list"), "asked")
    await crew.chat("Every hour, please")
    _, removal, listing = (entry["result"]["content"][0]["text"] for entry in script.log("mcp"))
    assert json.loads(removal)["code"] == "cron_not_found"
    [proposed] = json.loads(listing)["jobs"]
    assert [proposed[field] for field in grabs] == ["normal", "", "main", None, False]

    job = Job(crew, proposed["id"])
    assert [each["url"] for each in await crew.notifications()] == [f"/cron/{job.id}"]
    assert (await crew.ok("POST", f"{job.path}/enable", {"enabled": True}))["next_run_ts"] is None
    assert (await crew.request("POST", f"{job.path}/run")).refusal == (409, "cron_not_approved")
    await crew.ok("POST", f"{job.path}/approve")
    script.then(ASKS)
    await job.come_due()
    await crew.reaches("needs_approval")


async def test_an_app_is_held_to_its_permissions_its_chats_and_its_jobs(crew):
    await crew.create()
    owners, token = await add(crew), await apps.install(crew)

    async def refusal(method, path, body=None):
        return (await crew.request(method, path, body, token=token)).refusal

    assert await refusal("POST", "/api/crons", DIGEST) == (403, "app_permission_not_declared")
    token = await apps.install(crew, cron=True)
    job = await add(crew, token)
    for fields, expected in [
        ({"command": "id", "message": ""}, (403, "owner_only")),
        ({"folder": "/tmp"}, (403, "owner_only")),
        ({"mode": "trust_reads"}, (403, "session_approval_not_granted")),
        ({"slot": "main"}, (404, "slot_not_found")),
        ({"deliver_to": "main"}, (404, "slot_not_found")),
    ]:
        assert await refusal("POST", "/api/crons", DIGEST | fields) == expected
        assert await refusal("PATCH", job.path, fields) == expected
        assert (await crew.request("PATCH", job.path, fields)).refusal == expected
    for method, path in ("GET", ""), ("PATCH", ""), ("DELETE", ""), ("POST", "/run"), ("GET", "/history"):
        assert await refusal(method, owners.path + path) == (404, "cron_not_found")
    assert [each["id"] for each in (await crew.ok("GET", "/api/crons", token=token))["jobs"]] == [job.id]
    assert (await crew.ok("GET", "/api/status", token=token))["cron_jobs"] == 1

    await crew.ok("POST", f"{job.path}/enable", {"enabled": False})
    await crew.ok("POST", f"{job.path}/enable", {"enabled": False}, token=token)
    assert await refusal("PATCH", job.path, {"enabled": True}) == (403, "cron_paused_by_owner")
    assert await refusal("POST", f"{job.path}/run") == (403, "cron_paused_by_owner")


async def test_an_apps_job_loses_what_the_app_loses(crew, script):
    script.then(ASKS, "done", keep=True)
    job = await add(crew, await apps.install(crew, cron=True, sessionApproval=True), mode="trust")
    assert (await job.run())["status"] == "ok"
    await crew.ok("POST", "/api/apps/board/disable")
    assert (await job.run())["reason"] == "app_not_allowed"
    await crew.ok("POST", "/api/apps/board/enable")
    token = await apps.install(crew, cron=True)
    await job.start()
    [chat] = await crew.ok("GET", "/api/chat/slots", token=token)
    await crew.reaches("needs_approval", slot=chat["key"])
    await crew.ok("DELETE", "/api/apps/board")
    assert (await crew.ok("GET", "/api/crons"))["jobs"] == []


async def test_a_manifests_jobs_follow_the_manifest_and_keep_the_owners_pause(crew):
    async def listed():
        found = (await crew.ok("GET", "/api/crons"))["jobs"]
        return [(job["id"], job["name"], job["every_secs"], job["deliver_to"], job["enabled"]) for job in found]

    await apps.install(crew, crons=[DIGEST | {"deliver_to": "inbox"}, DIGEST | {"name": "Sweep"}], cron=True)
    assert await listed() == [("1", "Digest", HOUR, "inbox", True), ("2", "Sweep", HOUR, None, True)]
    await crew.ok("POST", "/api/crons/1/enable", {"enabled": False})
    await apps.install(crew, crons=[DIGEST | {"every": 60, "enabled": True}], cron=True)
    assert await listed() == [("1", "Digest", 60, None, False)]

    for crons, permissions, code in [
        ([DIGEST], {}, "app_permission_not_declared"),
        ([{"name": "Shell", "command": "id", "every": 60}], {"cron": True}, "owner_only"),
        ([DIGEST, DIGEST], {"cron": True}, "invalid_field"),
    ]:
        answer = await crew.request("POST", "/api/apps", apps.manifest("second", crons=crons, **permissions))
        assert (answer.json["code"], "crons[" in answer.json["error"]) == (code, True)
    assert len(await listed()) == 1
