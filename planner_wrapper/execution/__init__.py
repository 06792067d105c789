"""Options at work: the environment, the critic, recovery, and the execution of plans."""
