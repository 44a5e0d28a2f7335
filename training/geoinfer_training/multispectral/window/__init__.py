"""The paper's window classifier: one class for each chip."""
