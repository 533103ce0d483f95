"""How a case talks to the recorder: through an attribute of its reports, which xdist carries.

The attribute is a dict with any of these keys:

- `cell`: the finished cell.
- `pending`: the cell to record should the process die now, with `timeout` in seconds.
- `run`: the environment and the declared targets, sent once by each process.
- `fatal`: a set-up error, which ends the run.
"""

MESSAGE = "conformance_message"
USAGE_ERROR = 2
