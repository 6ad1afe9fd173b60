"""JSON, UBJSON, numbers and tables of records, as the trainers write them."""
