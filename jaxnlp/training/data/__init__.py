"""From arrays, a `Source` or a stream to the batches of each dispatch, on the devices."""
