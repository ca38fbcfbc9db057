-- Of the account's key when it answered the challenge. If empty, its present key counts.
ALTER TABLE acme_authorizations ADD COLUMN thumbprint TEXT NOT NULL DEFAULT '';

-- A deactivated authorization has a moment only if it was valid.
UPDATE acme_authorizations SET moment = 0 WHERE status = 'deactivated';
