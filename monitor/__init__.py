"""ontarget: does a deployed model still meet its policy? The command is the interface; there is no public API."""
