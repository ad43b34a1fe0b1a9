"""Where the run's one session stands. It holds references to messages, never their text."""

from typing import Literal

from msgspec.structs import replace

from ..events.base import Blob, Event, Record, Request
from ..events.models import (
    CallRefused,
    LookupAnswered,
    Model,
    ModelAnswered,
    ModelFailed,
    ModelRequested,
    ModelSettings,
    ModelWithheld,
    Note,
    PromptRequested,
    PromptWritten,
    SurveyRequested,
    ToolCall,
)
from ..events.planning import CheckRefused, ChecksAdded
from ..events.repair import RepairApplied, RepairFailed, RepairRefused
from ..events.run import PhaseClosed, PhaseOpened, RunForked, Topic
from ..events.session import AgentAbsent, CallAnswered, CallReceived, SessionCondensed, SessionEnded
from .state import view
from .stream import Fold, on

LEAST_OUTPUT_TOKENS = 2000  # A provider that refuses even this has some other complaint.


@view
class Conversation(Fold):
    def __init__(self) -> None:
        self.topic: Topic | None = None  # There is no topic until the session begins.
        self.is_briefed = False  # This says whether the session has been briefed on that topic.
        self.brief: Note | None = None  # Only a topic that is not the set-up's own has a brief.
        self.survey: Blob | None = None
        self.model: Model | None = None
        self.speaker = ""  # This is the name of the model or agent.
        self.messages: list[Blob] = []  # The next request holds these messages.
        # This holds every reply and answer, whether or not it has been condensed.
        self.history: list[Blob] = []
        self.heard = 0  # An outside agent has had this many of `messages`.
        self.tools: Blob | None = None
        self.calls: list[ToolCall] = []  # These calls are still to be carried out.
        self.notes: list[Note] = []  # These notes are still to be told.
        # The current call has changed the script or the checks. Its answer is the verdicts after the climb.
        self.verdicts: Literal["unasked", "wanted", "ready"] = "unasked"
        self.added: list[str] = []  # The current call added the checks of these names.
        self.refusals: list[str] = []  # These say why its other checks were refused.
        self.sources: set[str] = set()  # The session has seen these files and pages.
        self.turns = 0
        # This counts bad turns in a row. A turn is bad until one of its calls is carried out.
        self.bad_turns = 0
        self.complaint = ""  # This says what was wrong with the newest bad turn.
        self.must_condense = False
        self.overflows = 0  # The provider found this many prompts too long.
        # This many replies met the limit on output since the last prompt that was too long.
        self.cut_offs = 0
        # This is half of the last limit on output that the provider refused.
        self.output_ceiling: int | None = None
        self.attempt = 1
        self.not_before = 0.0
        self.withheld: str | None = None
        self.is_deserted = False
        self.is_closing = False  # The goal is reached, and the model has been asked for its last words.
        self.ended: SessionEnded | None = None
        self.closing_note = ""
        self._is_in_charge = False
        self._asked: Request | None = None

    def output_limit(self, settings: ModelSettings) -> int:
        """Returns the most tokens that the next reply may have."""
        wanted = (settings.first_output_tokens or settings.max_output_tokens) << self.cut_offs
        return min(wanted, settings.max_output_tokens, self.output_ceiling or wanted)

    @on(PhaseOpened)
    def _open(self, event: PhaseOpened, record: Record) -> None:
        self._is_in_charge = event.helper == "model"
        if self._is_in_charge and event.topic != self.topic:
            self.topic, self.brief, self.is_briefed, self.survey = event.topic, event.brief, False, None
            self.ended, self.is_closing, self.bad_turns = None, False, 0
        if self._is_in_charge and self.verdicts == "wanted":
            self.verdicts = "ready"

    @on(PhaseClosed)
    def _close(self, event: PhaseClosed, record: Record) -> None:
        self._is_in_charge = False

    @on(SessionEnded)
    def _end(self, event: SessionEnded, record: Record) -> None:
        self.ended, self.closing_note = event, event.note or self.closing_note
        while self.calls:  # A later topic goes on from here, and providers want every call answered.
            self._answer(Note(template="ended"))

    @on(RunForked)
    def _fork(self, event: RunForked, record: Record) -> None:
        """Has the session briefed anew if the fork has other settings or another script."""
        self.is_deserted, self.withheld = False, None
        if event.changed or event.steps is not None:
            self.topic, self.ended, self.messages, self.calls, self.notes = None, None, [], [], []
            self.verdicts, self.turns, self.overflows, self.closing_note = "unasked", 0, 0, ""
            self.cut_offs, self.output_ceiling = 0, None
            self.brief = None

    @on(Request)
    def _request(self, event: Request, record: Record) -> None:
        self._asked = event

    @on(SessionCondensed)
    def _condense(self, event: SessionCondensed, record: Record) -> None:
        self.messages, self.must_condense = [], False

    @on(PromptRequested)
    def _tell(self, event: PromptRequested, record: Record) -> None:
        self.notes, self.is_briefed = [], True
        self.is_closing |= any(note.template == "closing" for note in event.notes)
        if event.notes[0].role == "system":
            self.messages, self.calls, self.model, self.heard, self.verdicts = [], [], None, 0, "unasked"

    @on(PromptWritten)
    def _write(self, event: PromptWritten, record: Record) -> None:
        self.history += event.messages if self.messages else ()
        self.messages += event.messages
        self.tools = event.tools

    @on(ModelRequested)
    def _ask(self, event: ModelRequested, record: Record) -> None:
        self.model, self.speaker = event.model, event.model.name

    @on(ModelAnswered)
    def _hear(self, event: ModelAnswered, record: Record) -> None:
        self.turns, self.bad_turns, self.attempt, self.not_before = self.turns + 1, self.bad_turns + 1, 1, 0
        self.cut_offs += event.fault == "cut_off"
        if event.fault:
            # The reply stays out of the conversation: a provider may refuse half a tool call.
            self.complaint = event.fault.replace("_", " ")
            self.notes.append(Note(template="bad_reply", values={"fault": event.fault}))
        else:
            self._take(event.reply, *event.calls)

    @on(CallReceived)
    def _receive(self, event: CallReceived, record: Record) -> None:
        self.speaker = event.agent
        self._take(event.reply, event.call)
        self.heard = len(self.messages)

    @on(AgentAbsent)
    def _desert(self, event: AgentAbsent, record: Record) -> None:
        self.is_deserted = True

    @on(ModelFailed)
    def _miss(self, event: ModelFailed, record: Record) -> None:
        self.attempt, self.not_before = self.attempt + 1, event.retry_at
        asked = self._asked.max_output_tokens if isinstance(self._asked, ModelRequested) else 0
        if event.fault == "output_limit" and asked > LEAST_OUTPUT_TOKENS:
            self.output_ceiling = asked // 2
        elif event.fault != "busy":
            self.must_condense, self.bad_turns, self.complaint = True, self.bad_turns + 1, event.message
            self.overflows += event.fault == "too_long"
            self.cut_offs *= event.fault != "too_long"  # A server may count the room for output as prompt.

    @on(ModelWithheld)
    def _withhold(self, event: ModelWithheld, record: Record) -> None:
        self.withheld = event.reason

    @on(CallRefused)
    def _refuse(self, event: CallRefused, record: Record) -> None:
        self.complaint, self.calls = event.reason, self.calls[1:]
        values = {"reason": event.reason}
        self.notes.append(Note(template="bad_call", role="tool", call_id=event.call_id, values=values))

    @on(CallAnswered)
    def _report(self, event: CallAnswered, record: Record) -> None:
        self._answer(event.note)

    @on(LookupAnswered)
    def _look(self, event: LookupAnswered, record: Record) -> None:
        self.sources.update(event.sources)
        if isinstance(self._asked, SurveyRequested):
            self.survey = event.result
        else:
            self._answer(Note(template="looked_up", blobs={"result": event.result}))

    @on(RepairRefused)
    def _refuse_repair(self, event: RepairRefused, record: Record) -> None:
        self._answer(Note(template="remedy_refused", values={"reason": event.reason}))

    @on(RepairFailed)
    def _fail_repair(self, event: RepairFailed, record: Record) -> None:
        self._answer(
            Note(template="remedy_failed", values={"reason": event.reason, "printed": event.excerpt})
        )

    @on(CheckRefused)
    def _refuse_check(self, event: CheckRefused, record: Record) -> None:
        if self.calls and self._is_in_charge:
            self.refusals.append(f"{event.check.command[:200]}\n  {event.reason}")

    @on(ChecksAdded, RepairApplied)
    def _act(self, event: Event, record: Record) -> None:
        if self.calls and self._is_in_charge:
            self.verdicts = "wanted"
            self.added = [check.name for check in event.checks] if isinstance(event, ChecksAdded) else []

    def _take(self, reply: Blob, *calls: ToolCall) -> None:
        self.messages.append(reply)
        self.history.append(reply)
        self.calls = list(calls)

    def _answer(self, note: Note) -> None:
        if self.calls and self._is_in_charge:
            self.notes.append(replace(note, role="tool", call_id=self.calls.pop(0).id))
            self.bad_turns, self.verdicts, self.added, self.refusals = 0, "unasked", [], []
