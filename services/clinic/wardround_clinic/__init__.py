"""The clinic: reports for clinicians, vital signs and alerts."""
