"""The ledger of batches in MongoDB, and the RQ queues in Redis that dispatch them."""
