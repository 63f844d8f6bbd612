"""The Message Batches client, including recovery of the batches of a previous command."""

import asyncio
import json
import time
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any, NotRequired, TypedDict
from urllib.parse import quote

import anthropic
import httpx2

from migrate.compare.errors import ServiceError
from migrate.compare.run.service import MessagesClient, Notifier, build_body, build_headers
from migrate.compare.run_directory import Journal
from migrate.model import JsonObject

_MAX_REQUEST_COUNT = 100_000
_MAX_BATCH_BYTES = 200 * 10**6
_MAX_POLL_SECONDS = 60.0
_CLOCK_SKEW_SECONDS = 300

# The `result` of each request, by its id.
type BatchResults = dict[str, JsonObject]


class _BatchEntry(TypedDict):
    """A line of `batches.jsonl`. The last line with each `sent` timestamp is current.

    It is written before submission, when the `batch` id is known, and with `closed` when the batch
    has no more results to fetch.
    """

    sent: float
    ids: list[str]
    batch: str | None
    closed: NotRequired[bool]


class BatchClient:
    def __init__(self, service: MessagesClient, journal: Journal, notify: Notifier) -> None:
        self._service, self._journal, self._notify = service, journal, notify
        entries = {entry["sent"]: entry for entry in journal.iter_entries(_BatchEntry)}
        self._known_ids = {entry["batch"] for entry in entries.values()}
        self._pending_entries = [entry for entry in entries.values() if not entry.get("closed")]
        self._recovered: BatchResults = {}

    @property
    def _api(self) -> Any:
        return self._service.client.messages.batches

    @property
    def has_pending(self) -> bool:
        return bool(self._pending_entries or self._recovered)

    async def recover_results(self, request_ids: Collection[str]) -> BatchResults:
        """Fetch the results for `request_ids` from the batches of previous commands."""
        for entry in self._pending_entries[::-1]:
            if any(key in request_ids and key not in self._recovered for key in entry["ids"]):
                self._pending_entries.remove(entry)
                if not entry["batch"]:
                    await self._service.call_with_retries(partial(self._find_lost_batch, entry))
                if entry["batch"]:
                    self._notify(f"Batch {entry['batch']} is from an earlier command.")
                    self._recovered = await self._collect_final_results(entry) | self._recovered
        return {key: self._recovered.pop(key) for key in request_ids if key in self._recovered}

    async def _collect_final_results(self, entry: _BatchEntry) -> BatchResults:
        """Return the results of `entry` without the failures, which may succeed on a retry."""
        results = await self._collect_results(entry)
        return {
            request_id: result
            for request_id, result in results.items()
            if result["type"] in ("succeeded", "canceled")
        }

    async def send(self, requests: Mapping[str, JsonObject]) -> BatchResults:
        entries = [await self._submit_batch(batch) for batch in _split_into_batches(requests)]
        results: BatchResults = {}
        for entry in entries:
            results |= await self._collect_results(entry)
        return results

    def _write_entry(self, entry: _BatchEntry) -> None:
        self._known_ids.add(entry["batch"])
        self._journal.append(json.dumps(entry))

    async def _submit_batch(self, requests: Mapping[str, JsonObject]) -> _BatchEntry:
        entry = _BatchEntry(sent=time.time(), ids=list(requests), batch=None)
        items = [{"custom_id": key, "params": build_body(body)} for key, body in requests.items()]
        body = {"requests": items}
        may_exist = False

        async def create_batch() -> None:
            nonlocal may_exist
            if may_exist and await self._find_lost_batch(entry):
                return
            self._write_entry(entry)
            try:
                headers = build_headers(requests.values())
                batch = await self._api.create(requests=[], extra_body=body, extra_headers=headers)
            except anthropic.APIError as error:
                # After a gateway or connection error, the batch may have been created.
                status = error.status_code if isinstance(error, anthropic.APIStatusError) else None
                may_exist = status in (None, 500, 502, 504)
                self._write_entry({**entry, "closed": not may_exist})
                raise
            entry["batch"] = batch.id
            self._write_entry(entry)

        await self._service.call_with_retries(create_batch)
        self._notify(f"Sent batch {entry['batch']}, of {len(requests):,} requests.")
        return entry

    async def _find_lost_batch(self, entry: _BatchEntry) -> bool:
        """Search for the batch of `entry`, whose id was never received, and store that id."""
        async for batch in self._api.list(limit=100):
            if batch.created_at.timestamp() < entry["sent"] - _CLOCK_SKEW_SECONDS:
                break
            size = sum(batch.request_counts.to_dict().values())
            if size == len(entry["ids"]) and batch.id not in self._known_ids:
                self._notify(
                    f"Batch {batch.id} may be from an earlier command. Checking its results."
                )
                self._known_ids.add(batch.id)
                if (await self._wait_for_results(batch.id) or {}).keys() == set(entry["ids"]):
                    entry["batch"] = batch.id
                    self._write_entry(entry)
                    return True
        return False

    async def _collect_results(self, entry: _BatchEntry) -> BatchResults:
        batch = str(entry["batch"])
        results = await self._wait_for_results(batch)
        if results is None:
            self._notify(f"Batch {batch} was deleted or has expired, so its replies are lost.")
        if results is None or any(result["type"] == "canceled" for result in results.values()):
            self._write_entry({**entry, "closed": True})
        elif not results:
            raise ServiceError(f"the batch {batch} ended with no results")
        return results or {}

    async def _wait_for_results(self, batch: str) -> BatchResults | None:
        """Poll `batch` until it ends and return its results, or `None` if it no longer exists."""
        delay, last_status = 0.05, None
        while state := await self._service.call_with_retries(partial(self._retrieve_batch, batch)):
            if state.processing_status != last_status:
                last_status = state.processing_status
                self._notify(f"Batch {batch}: {last_status.replace('_', ' ')}.")
            if last_status == "ended":
                download = partial(self._download_results, batch)
                has_results = state.results_url is not None
                return await self._service.call_with_retries(download) if has_results else None
            await asyncio.sleep(delay)
            delay = min(delay * 2, _MAX_POLL_SECONDS)
        return None

    async def _retrieve_batch(self, batch: str) -> Any:
        try:
            return await self._api.retrieve(batch)
        except anthropic.NotFoundError:
            return None

    async def _download_results(self, batch: str) -> BatchResults | None:
        # The SDK's `results` method would send the API key to the host in `results_url`.
        try:
            response = await self._service.client.get(
                f"/v1/messages/batches/{quote(batch, safe='')}/results",
                cast_to=httpx2.Response,
                options={"headers": {"Accept": "application/binary"}},
            )
        except anthropic.NotFoundError:
            return None
        lines = map(json.loads, filter(bytes.strip, response.content.splitlines()))
        try:
            return {line["custom_id"]: line["result"] for line in lines}
        except ValueError, LookupError, TypeError:
            raise ServiceError(f"the results of the batch {batch} are not valid") from None


def _split_into_batches(requests: Mapping[str, JsonObject]) -> Iterator[dict[str, JsonObject]]:
    batch: dict[str, JsonObject] = {}
    size = 0
    for request_id, request in requests.items():
        length = len(json.dumps(request))
        if batch and (len(batch) == _MAX_REQUEST_COUNT or size + length > _MAX_BATCH_BYTES):
            yield batch
            batch, size = {}, 0
        batch[request_id] = request
        size += length
    yield batch
