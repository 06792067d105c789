"""The options that a plan or a policy chooses among."""
