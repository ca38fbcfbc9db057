-- The CA that the database belongs to, and the key of the nonces.
CREATE TABLE acme_constants (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE acme_used_nonces (
    nonce TEXT PRIMARY KEY,
    expires BIGINT NOT NULL
);

-- Rate limits.
CREATE TABLE acme_counters (
    name TEXT PRIMARY KEY,
    used BIGINT NOT NULL,
    expires BIGINT NOT NULL
);

CREATE TABLE acme_accounts (
    id TEXT PRIMARY KEY,
    jwk TEXT NOT NULL,
    -- Of the key as a certificate would hold it.
    key_hash TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL,
    -- JSON: a list of URLs.
    contact TEXT NOT NULL,
    -- JSON: the externalAccountBinding that the client sent, or null.
    binding TEXT NOT NULL,
    -- JSON: the name patterns that the binding grants.
    allowed TEXT NOT NULL,
    created BIGINT NOT NULL
);

CREATE TABLE acme_bindings (
    id TEXT PRIMARY KEY,
    -- Empty once used.
    secret TEXT NOT NULL,
    allowed TEXT NOT NULL,
    -- Empty until used.
    account TEXT NOT NULL
);

-- An order's status follows from its authorizations, its expiry and its certificate.
CREATE TABLE acme_orders (
    id TEXT PRIMARY KEY,
    account TEXT NOT NULL REFERENCES acme_accounts (id),
    expires BIGINT NOT NULL,
    -- The next three are empty where there is none.
    replaces TEXT NOT NULL,
    possession TEXT NOT NULL,
    serial TEXT NOT NULL
);
CREATE INDEX acme_orders_by_account ON acme_orders (account, id);
CREATE INDEX acme_orders_by_predecessor ON acme_orders (replaces);
CREATE INDEX acme_orders_by_serial ON acme_orders (serial, expires);

CREATE TABLE acme_authorizations (
    id TEXT PRIMARY KEY,
    order_id TEXT NOT NULL REFERENCES acme_orders (id) ON DELETE CASCADE,
    place BIGINT NOT NULL,
    -- As ordered, a wildcard included.
    name TEXT NOT NULL,
    token TEXT NOT NULL,
    -- pending, processing, valid, invalid or deactivated.
    status TEXT NOT NULL,
    -- The type of the challenge that was answered, or empty.
    challenge TEXT NOT NULL,
    -- While processing, when another replica may take over; later, when validation ended. A
    -- deactivated authorization has 0 unless it was valid.
    moment BIGINT NOT NULL,
    -- JSON: a problem document, or null.
    error TEXT NOT NULL,
    -- Of the account's key when it answered the challenge, or empty until then.
    thumbprint TEXT NOT NULL DEFAULT ''
);
CREATE INDEX acme_authorizations_by_order ON acme_authorizations (order_id);
CREATE INDEX acme_authorizations_by_name ON acme_authorizations (name);
CREATE INDEX acme_authorizations_by_status ON acme_authorizations (status, moment);

CREATE TABLE acme_certificates (
    -- In hexadecimal.
    serial TEXT PRIMARY KEY,
    account TEXT NOT NULL REFERENCES acme_accounts (id),
    issued BIGINT NOT NULL,
    -- PEM.
    chain TEXT NOT NULL,
    -- 1 if the account showed that the key is held, and 0 if it only stated so.
    proved BIGINT NOT NULL
);
CREATE INDEX acme_certificates_by_time ON acme_certificates (issued);

-- Also of certificates that were issued from the folder, so that every replica's CRL has them.
CREATE TABLE acme_revocations (
    serial TEXT PRIMARY KEY,
    revoked BIGINT NOT NULL,
    reason BIGINT NOT NULL,
    -- Of a key that is blocked as compromised, or empty.
    key_hash TEXT NOT NULL,
    -- PEM.
    certificate TEXT NOT NULL
);
CREATE INDEX acme_revocations_by_key ON acme_revocations (key_hash);
