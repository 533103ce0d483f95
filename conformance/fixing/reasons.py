"""Why a cell was not mended."""

NO_LINE = "The fault is not in a line of the library that can be edited."
NO_EDIT = "No kind of edit applies to this cause at this line."
NONE_WORKS = "None of the edits that were tried mends it."
WORSE = "The edits that mend it make {} worse."
UNCOVERS = "The edits that mend it leave {} failing at the same lines."
HUSHES = "The edits that stop the exception leave {} failing silently instead. {}"
ROUNDED_EARLIER = (
    "With the patch it computes in float32, but it is given predictions that are already rounded "
    "to 16 bits. Try a float32 last layer in the model."
)
CHANGES_FLOAT32 = "The edits that mend it change float32's results."
ONE_SEED = "The edits that mend it do not hold on another seed."
BREAKS_TESTS = "The edits that mend it make the library's own tests fail."
DOES_NOT_RECUR = "It does not fail again in a fresh process, so no edit can be proved."
NO_VERDICT = "It is an error, not a failure, so there is nothing to mend yet."
NOT_PROVED = "No edit for it passed the proof."
BROKE_OFF = "The work on it broke off. {}"
