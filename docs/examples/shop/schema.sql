CREATE TABLE orders (id bigint PRIMARY KEY, item text NOT NULL);
CREATE TABLE invoices (id bigint PRIMARY KEY, order_id bigint NOT NULL UNIQUE REFERENCES orders);
-- The queue: orders that have no invoice yet.
CREATE TABLE jobs (order_id bigint PRIMARY KEY REFERENCES orders);
