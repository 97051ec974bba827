"""Inspection and setup of the host: engine and device selection, cached wheels, the doctor."""
