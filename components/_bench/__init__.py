"""The benchmark: its workloads, their traces, and the Job that runs AIPerf."""
