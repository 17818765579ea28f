"""Compiled code. Most kernels are stages: functions of a subject, job and block."""
