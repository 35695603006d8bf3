"""A lifecycle node whose transitions all run on one thread: the one that owns the networks."""

import logging
from queue import SimpleQueue
from threading import Event

from lifecycle_msgs.srv import ChangeState
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.lifecycle import LifecycleNode
from rclpy.task import Future

_log = logging.getLogger(__name__)


class ManagedNode(LifecycleNode):  # type: ignore[misc]
    """The owning thread calls `run_transitions` whenever `wake_event` is set."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.wake_event = Event()
        self._transition_requests = SimpleQueue[tuple[ChangeState.Request, Future]]()
        service = next(service for service in self.services if service.srv_type is ChangeState)
        self._change_state, service.callback = service.callback, self._on_change_state
        # A suspended callback holds its group, and the default group has every other callback.
        service.callback_group = ReentrantCallbackGroup()
        service.callback_group.add_entity(service)

    def get_state(self) -> str:
        """Return the state's label, such as `configuring` or `active`."""
        return str(self._state_machine.current_state[1])

    def run_transitions(self) -> None:
        """Run the requested transitions, in order."""
        while not self._transition_requests.empty():
            request, future = self._transition_requests.get()
            try:
                success = self._change_state(request, ChangeState.Response()).success
            except RuntimeError:  # rclpy raises it for an invalid transition, which would end the node
                _log.warning(
                    "refused transition %d, since the node is %s", request.transition.id, self.get_state()
                )
                success = False
            future.set_result(success)

    async def _on_change_state(
        self, request: ChangeState.Request, response: ChangeState.Response
    ) -> ChangeState.Response:
        future = Future(executor=self.executor)
        self._transition_requests.put((request, future))
        self.wake_event.set()
        response.success = await future
        return response
