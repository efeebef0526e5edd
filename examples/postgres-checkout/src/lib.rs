//! A checkout whose order, stock and invoice number share one transaction.
