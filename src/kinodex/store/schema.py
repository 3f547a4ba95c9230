"""The library's format. Each version is one script that upgrades the version before it; released ones never change."""

APPLICATION_ID = int.from_bytes(b"Kdex")

BULKY_TABLES = (
    "samples",
    "thumbnails",
    "signatures",
    "captions",
    "terms",
    "line_vectors",
    "face_pictures",
    "camera_moves",
)
"""No script alters these, so an old library that cannot be written is read with only the others upgraded, in memory."""

MIGRATIONS = [
    """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
    INSERT INTO settings VALUES ('revision', 0);

    -- A video is its content. The digest is known once the file has been read to its end.
    CREATE TABLE videos (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        size INTEGER NOT NULL,
        sampled_digest BLOB NOT NULL,
        digest BLOB,
        width INTEGER NOT NULL,
        height INTEGER NOT NULL,
        duration REAL NOT NULL,
        recorded_at REAL
    );
    CREATE INDEX videos_by_digest ON videos (sampled_digest);

    -- A place where a video was seen, or where something could not be indexed (then there is no video).
    CREATE TABLE files (
        path BLOB NOT NULL,
        volume TEXT NOT NULL,
        mount BLOB NOT NULL,
        root BLOB NOT NULL,
        size INTEGER NOT NULL,
        mtime_ns INTEGER NOT NULL,
        ctime_ns INTEGER NOT NULL,
        inode TEXT NOT NULL,
        video_id INTEGER REFERENCES videos,
        state TEXT CHECK (state IN ('skipped', 'failed')),
        reason TEXT,
        try_again INTEGER NOT NULL,
        PRIMARY KEY (path, volume)
    ) WITHOUT ROWID;
    CREATE INDEX files_by_video ON files (video_id, mtime_ns);

    -- One encoder's pass over one video. Ids are never reused, so a stale vector index cannot mislead.
    CREATE TABLE passes (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        video_id INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE,
        encoder TEXT NOT NULL,
        effort INTEGER NOT NULL,
        stretches_done INTEGER NOT NULL DEFAULT 0,
        seconds_done REAL NOT NULL DEFAULT 0,
        complete INTEGER NOT NULL DEFAULT 0,
        problem TEXT,
        UNIQUE (video_id, encoder)
    );

    CREATE TABLE samples (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        pass_id INTEGER NOT NULL REFERENCES passes ON DELETE CASCADE,
        position INTEGER NOT NULL,
        start_seconds REAL NOT NULL,
        end_seconds REAL NOT NULL,
        time_seconds REAL NOT NULL,
        cut REAL NOT NULL,
        hubness REAL NOT NULL,
        vector BLOB NOT NULL,
        UNIQUE (pass_id, position)
    );

    -- The box says which part of the upright frame the picture shows, once black bars are trimmed.
    CREATE TABLE thumbnails (
        sample_id INTEGER PRIMARY KEY REFERENCES samples ON DELETE CASCADE,
        box_left REAL NOT NULL,
        box_top REAL NOT NULL,
        box_right REAL NOT NULL,
        box_bottom REAL NOT NULL,
        jpeg BLOB NOT NULL
    );

    CREATE TABLE signatures (
        pass_id INTEGER NOT NULL REFERENCES passes ON DELETE CASCADE,
        start_seconds REAL NOT NULL,
        end_seconds REAL NOT NULL,
        packed BLOB NOT NULL
    );
    CREATE INDEX signatures_by_time ON signatures (pass_id, end_seconds);
    """,
    """
    -- What a timeline needs, as JSON, so that one can be written while the file is offline.
    ALTER TABLE videos ADD COLUMN timing TEXT;

    -- One source of a video's words: its speech, a subtitle track or file, one of its names, or a narration.
    -- The version is what it was read with or from, and the reading is done again when that changes.
    CREATE TABLE readings (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        video_id INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE,
        kind TEXT NOT NULL CHECK (kind IN ('speech', 'subtitles', 'name', 'narration')),
        source BLOB NOT NULL,
        version TEXT NOT NULL,
        seconds_done REAL NOT NULL DEFAULT 0,
        complete INTEGER NOT NULL DEFAULT 0,
        UNIQUE (video_id, kind, source)
    );
    CREATE INDEX readings_by_source ON readings (source);

    CREATE TABLE cues (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        reading_id INTEGER NOT NULL REFERENCES readings ON DELETE CASCADE,
        start_seconds REAL NOT NULL,
        end_seconds REAL NOT NULL,
        text TEXT NOT NULL
    );
    CREATE INDEX cues_by_time ON cues (reading_id, start_seconds);

    -- By cue. `spoken` runs on into the cues that follow, so that a phrase is found across their breaks.
    CREATE VIRTUAL TABLE terms USING fts5 (spoken, named, tokenize = 'porter ascii');
    CREATE TRIGGER terms_go_with_cues AFTER DELETE ON cues BEGIN DELETE FROM terms WHERE rowid = old.id; END;

    -- A narration's cue as the vector that goes with one sample.
    CREATE TABLE captions (
        sample_id INTEGER PRIMARY KEY REFERENCES samples ON DELETE CASCADE,
        cue_id INTEGER NOT NULL REFERENCES cues ON DELETE CASCADE,
        vector BLOB NOT NULL
    );
    CREATE INDEX captions_by_cue ON captions (cue_id);
    """,
    """
    ALTER TABLE passes RENAME COLUMN stretches_done TO chunks_done;

    -- Any stage may name a kind of text. SQLite drops a CHECK only by making the table again.
    ALTER TABLE readings RENAME TO text_tracks;
    ALTER TABLE cues RENAME COLUMN reading_id TO track_id;
    CREATE TABLE unchecked (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        video_id INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE,
        kind TEXT NOT NULL,
        source BLOB NOT NULL,
        version TEXT NOT NULL,
        seconds_done REAL NOT NULL DEFAULT 0,
        complete INTEGER NOT NULL DEFAULT 0,
        UNIQUE (video_id, kind, source)
    );
    INSERT INTO unchecked SELECT * FROM text_tracks;
    DROP TABLE text_tracks;
    ALTER TABLE unchecked RENAME TO text_tracks;
    CREATE INDEX text_tracks_by_source ON text_tracks (source);

    -- What was found on comparing two videos, as JSON. It stands while `version`, of the method and its inputs, does.
    CREATE TABLE comparisons (
        video_id INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE,
        other_id INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE,
        kind TEXT NOT NULL,
        version TEXT NOT NULL,
        result TEXT NOT NULL,
        PRIMARY KEY (kind, video_id, other_id)
    ) WITHOUT ROWID;
    CREATE INDEX comparisons_by_video ON comparisons (video_id);
    CREATE INDEX comparisons_by_other ON comparisons (other_id);

    -- Files that were read again before advice to delete rested on them, and found to hold their video still.
    CREATE TABLE verified_files (
        path BLOB PRIMARY KEY,
        video_id INTEGER NOT NULL REFERENCES videos ON DELETE CASCADE,
        stamp TEXT NOT NULL
    ) WITHOUT ROWID;
    CREATE INDEX verified_files_by_video ON verified_files (video_id);

    -- The user's word that two videos are not duplicates. By digest, lesser first, so that it outlasts their files.
    CREATE TABLE not_duplicates (digest BLOB NOT NULL, other_digest BLOB NOT NULL, PRIMARY KEY (digest, other_digest));

    -- A pass that is to replace another is a draft, under another encoder's name, until it is whole.
    ALTER TABLE passes ADD COLUMN failures INTEGER NOT NULL DEFAULT 0;
    -- The proxy that is decoded in place of the video, if any. A pass goes on only from the file that it began with.
    ALTER TABLE passes ADD COLUMN proxy TEXT NOT NULL DEFAULT '';

    -- The commits so far of a text track that is to replace another, with their cues as JSON.
    CREATE TABLE text_drafts (
        track_id INTEGER NOT NULL REFERENCES text_tracks ON DELETE CASCADE,
        version TEXT NOT NULL,
        seconds_done REAL NOT NULL,
        cues TEXT NOT NULL
    );
    CREATE INDEX text_drafts_by_track ON text_drafts (track_id);

    ALTER TABLE files ADD COLUMN date_in_name REAL;
    UPDATE files SET date_in_name = date_in_name(path);

    -- A proxy has no video of its own. If its original's is forgotten, the next scan finds it as a new file.
    ALTER TABLE files ADD COLUMN proxy_of INTEGER REFERENCES videos ON DELETE CASCADE;
    CREATE INDEX files_by_original ON files (proxy_of) WHERE proxy_of IS NOT NULL;

    -- Pairs of files that are named like a proxy and its original but hold other footage, by a hash of their stamps.
    CREATE TABLE not_proxies (pair BLOB PRIMARY KEY) WITHOUT ROWID;

    -- The folders that the user named, and the patterns to leave out below each, as JSON.
    CREATE TABLE roots (path BLOB PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE exclusions (folder BLOB PRIMARY KEY, patterns TEXT NOT NULL) WITHOUT ROWID;
    """,
    """
    -- What the lines of one whole track of speech or subtitles mean. `cues` holds the ids of each line's first and last
    -- cue, as int64, and `vectors` its int8 vector. `version` names the model, and how cues were joined into lines.
    CREATE TABLE line_vectors (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        track_id INTEGER NOT NULL UNIQUE REFERENCES text_tracks ON DELETE CASCADE,
        version TEXT NOT NULL,
        cues BLOB NOT NULL,
        vectors BLOB NOT NULL
    );

    -- The stages that a folder or file was given, with their options as JSON. NULL stops what a folder above was given.
    CREATE TABLE folder_stages (folder BLOB NOT NULL, stage TEXT NOT NULL, options TEXT, UNIQUE (folder, stage));

    -- Lines of text and faces in single frames. They are joined into cues and appearances once their video is read.
    CREATE TABLE sightings (
        id INTEGER PRIMARY KEY,
        track_id INTEGER NOT NULL REFERENCES text_tracks ON DELETE CASCADE,
        version TEXT NOT NULL,
        start_seconds REAL NOT NULL,
        end_seconds REAL NOT NULL,
        time_seconds REAL NOT NULL,
        box TEXT NOT NULL,
        quality REAL NOT NULL,
        text TEXT NOT NULL,
        vector BLOB NOT NULL,
        jpeg BLOB NOT NULL
    );
    CREATE INDEX sightings_by_track ON sightings (track_id, version);

    -- A group of faces. It has a name only if the user gave one. The key is the name without case or accents.
    CREATE TABLE people (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, name_key TEXT UNIQUE);

    -- A face that was followed through one shot or, without a video, a photograph. A confirmed one has the user's word.
    CREATE TABLE faces (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        person_id INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
        video_id INTEGER REFERENCES videos ON DELETE CASCADE,
        start_seconds REAL NOT NULL,
        end_seconds REAL NOT NULL,
        time_seconds REAL NOT NULL,
        quality REAL NOT NULL,
        confirmed INTEGER NOT NULL,
        vector BLOB NOT NULL
    );
    CREATE INDEX faces_by_person ON faces (person_id);
    CREATE INDEX faces_by_video ON faces (video_id);
    CREATE TABLE face_pictures (face_id INTEGER PRIMARY KEY REFERENCES faces ON DELETE CASCADE, jpeg BLOB NOT NULL);

    -- The user's word that a face is not this person's.
    CREATE TABLE wrong_faces (
        face_id INTEGER NOT NULL REFERENCES faces ON DELETE CASCADE,
        person_id INTEGER NOT NULL REFERENCES people ON DELETE CASCADE,
        PRIMARY KEY (face_id, person_id)
    ) WITHOUT ROWID;
    CREATE INDEX wrong_faces_by_person ON wrong_faces (person_id);

    -- A person is still known by a confirmed face when its video is forgotten.
    CREATE TRIGGER confirmed_faces_outlast_videos BEFORE DELETE ON videos BEGIN
        UPDATE faces SET video_id = NULL
        WHERE video_id = old.id AND confirmed AND (SELECT name FROM people WHERE id = person_id) IS NOT NULL;
    END;
    CREATE TRIGGER groups_go_with_faces AFTER DELETE ON faces BEGIN
        DELETE FROM people
        WHERE id = old.person_id AND name IS NULL AND NOT EXISTS (SELECT 1 FROM faces WHERE person_id = old.person_id);
    END;

    -- Lists of moments that the user keeps, as JSON. A moment names its video by content, so it outlasts its rows.
    -- One row is one list, so that a single statement changes it, without the writer's lock.
    CREATE TABLE collections (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,
        revision INTEGER NOT NULL DEFAULT 0,
        moments TEXT NOT NULL
    );

    -- The files that the user chose to keep among their duplicates.
    CREATE TABLE keepers (path BLOB PRIMARY KEY) WITHOUT ROWID;

    -- How the camera moves in each few seconds of one whole pass, as far as its signatures tell.
    CREATE TABLE camera_moves (
        pass_id INTEGER NOT NULL REFERENCES passes ON DELETE CASCADE,
        start_seconds REAL NOT NULL,
        end_seconds REAL NOT NULL,
        move TEXT,
        is_sure INTEGER NOT NULL,
        PRIMARY KEY (pass_id, end_seconds)
    ) WITHOUT ROWID;
    """,
]
