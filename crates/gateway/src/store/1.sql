-- Times are milliseconds since 1970.

CREATE TABLE tokens (
    id TEXT PRIMARY KEY,
    hash BLOB NOT NULL UNIQUE,
    agent TEXT, -- NULL: admin
    created_at INTEGER NOT NULL
);

CREATE TABLE nodes (
    name TEXT PRIMARY KEY,
    pairing TEXT NOT NULL -- JSON
);

CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    session_id TEXT NOT NULL, -- may repeat across restarts
    agent TEXT NOT NULL,
    name TEXT NOT NULL, -- the program alone
    host TEXT NOT NULL,
    node TEXT,
    state TEXT NOT NULL,
    started_at INTEGER NOT NULL,
    ended_at INTEGER, -- NULL: running
    exit_code INTEGER,
    exit_signal TEXT
);
CREATE INDEX tasks_by_end ON tasks (ended_at);

CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    next_at INTEGER NOT NULL,
    planned_at INTEGER NOT NULL, -- what the clock said when next_at was set
    definition TEXT NOT NULL -- JSON
);
CREATE INDEX jobs_by_time ON jobs (next_at);
CREATE INDEX jobs_by_agent ON jobs (agent, next_at);
CREATE INDEX jobs_by_plan ON jobs (planned_at);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    job_id TEXT NOT NULL, -- the job may be gone
    agent TEXT NOT NULL,
    due_at INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    state TEXT NOT NULL,
    session_id TEXT,
    exit_code INTEGER,
    error TEXT
);
CREATE INDEX runs_by_job ON runs (job_id);
CREATE INDEX runs_by_start ON runs (started_at);
CREATE INDEX runs_running ON runs (session_id) WHERE state = 'running';
