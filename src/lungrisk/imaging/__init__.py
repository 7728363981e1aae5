"""Scans, SUV and boxes. Positions are LPS millimetres throughout."""
