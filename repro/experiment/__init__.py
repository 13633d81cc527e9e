"""Which settings to run, the runs, and the symptom in each."""
