CREATE TABLE public.activemq_acks (
    container character varying(250) NOT NULL,
    sub_dest character varying(250),
    client_id character varying(250) NOT NULL,
    sub_name character varying(250) NOT NULL,
    selector character varying(250),
    last_acked_id bigint,
    priority bigint DEFAULT 5 NOT NULL,
    xid character varying(250)
);
CREATE TABLE public.activemq_lock (
    id bigint NOT NULL,
    "time" bigint,
    broker_name character varying(250)
);
CREATE TABLE public.activemq_lock_baton (
    id integer NOT NULL,
    epoch bigint DEFAULT 0 NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    record bytea
);
CREATE TABLE public.activemq_msgs (
    id bigint NOT NULL,
    container character varying(250) NOT NULL,
    msgid_prod character varying(250),
    msgid_seq bigint,
    expiration bigint,
    msg bytea,
    priority bigint,
    xid character varying(250)
);
CREATE TABLE public.activemq_msgs_baton_audit (
    id bigint NOT NULL,
    snapshot boolean NOT NULL,
    data bytea NOT NULL
);
ALTER TABLE ONLY public.activemq_msgs_baton_audit ALTER COLUMN data SET STORAGE EXTERNAL;
CREATE TABLE public.activemq_msgs_baton_fence (
    id integer NOT NULL,
    epoch bigint NOT NULL,
    session_key bigint NOT NULL,
    lock_epoch bigint NOT NULL
);
CREATE TABLE public.activemq_msgs_baton_owed (
    sub bigint NOT NULL,
    id bigint NOT NULL,
    priority bigint NOT NULL,
    fingerprint bigint NOT NULL,
    xid text
);
CREATE TABLE public.activemq_msgs_baton_subs (
    sub bigint NOT NULL,
    container text NOT NULL,
    client_id text NOT NULL,
    sub_name text NOT NULL,
    selector text NOT NULL,
    no_local boolean NOT NULL
);
INSERT INTO public.activemq_acks VALUES ('topic://prices', 'topic://prices', 'audit', 'größe', NULL, 4, 0, NULL);
INSERT INTO public.activemq_acks VALUES ('queue://empty', 'queue://empty', 'queue://empty', 'queue://empty', NULL, 0, 11, NULL);
INSERT INTO public.activemq_acks VALUES ('queue://orders', 'queue://orders', 'queue://orders', 'queue://orders', NULL, 0, 11, NULL);
INSERT INTO public.activemq_acks VALUES ('topic://prices', 'topic://prices', 'billing', 'all', NULL, 4, 0, NULL);
INSERT INTO public.activemq_lock VALUES (1, 0, NULL);
INSERT INTO public.activemq_lock_baton VALUES (1, 1, 0, NULL);
INSERT INTO public.activemq_msgs VALUES (2, 'queue://orders', 'ID:test-1-1:1:1:1', 2, 0, '\x000000b9180000000000017b01000d49443a746573742d312d313a310000000000000001000000000000000101640100066f72646572730000016e00017b01000d49443a746573742d312d313a3100000000000000010000000000000001000000000000000200000000000000020000000000000001000000000000000004000000018bcfe568020001000000096d65737361676520320000000000000000000000000000000000000000000000000000000000000000000000000000', 0, NULL);
INSERT INTO public.activemq_msgs VALUES (3, 'queue://orders', 'ID:test-1-1:1:1:1', 3, 0, '\x000000b9180000000000017b01000d49443a746573742d312d313a310000000000000001000000000000000101640100066f72646572730000016e00017b01000d49443a746573742d312d313a3100000000000000010000000000000001000000000000000300000000000000030000000000000001000000000000000004000000018bcfe568030001000000096d65737361676520330000000000000000000000000000000000000000000000000000000000000000000000000000', 0, NULL);
INSERT INTO public.activemq_msgs VALUES (5, 'topic://prices', 'ID:test-1-1:1:1:1', 11, 0, '\x000000ba180000000000017b01000d49443a746573742d312d313a310000000000000001000000000000000101650100067072696365730000016e00017b01000d49443a746573742d312d313a3100000000000000010000000000000001000000000000000b000000000000000b0000000000000001000000000000000004000000018bcfe5680b00010000000a6d6573736167652031310000000000000000000000000000000000000000000000000000000000000000000000000000', 0, NULL);
INSERT INTO public.activemq_msgs VALUES (6, 'topic://prices', 'ID:test-1-1:1:1:1', 12, 0, '\x000000ba180000000000017b01000d49443a746573742d312d313a310000000000000001000000000000000101650100067072696365730000016e00017b01000d49443a746573742d312d313a3100000000000000010000000000000001000000000000000c000000000000000c0000000000000001000000000000000004000000018bcfe5680c00010000000a6d6573736167652031320000000000000000000000000000000000000000000000000000000000000000000000000000', 0, NULL);
INSERT INTO public.activemq_msgs VALUES (7, 'topic://prices', 'ID:test-1-1:1:1:1', 13, 0, '\x000000ba180000000000017b01000d49443a746573742d312d313a310000000000000001000000000000000101650100067072696365730000016e00017b01000d49443a746573742d312d313a3100000000000000010000000000000001000000000000000d000000000000000d0000000000000001000000000000000004000000018bcfe5680d00010000000a6d6573736167652031330000000000000000000000000000000000000000000000000000000000000000000000000000', 0, NULL);
INSERT INTO public.activemq_msgs VALUES (8, 'queue://orders', 'ID:test-1-1:1:1:1', 5, 0, '\x000000d4180000000000017b01000d49443a746573742d312d313a310000000000000001000000000000000101640100066f72646572730170000000070100000006676c6f62616c01000000066272616e636800016e00017b01000d49443a746573742d312d313a3100000000000000010000000000000001000000000000000500000000000000050000000000000001000000000000000004000000018bcfe568050001000000096d65737361676520350000000000000000000000000000000000000000000000000000000000000000000000000000', 0, 'KwAAAAAAAAAAAAAAAAcABmdsb2JhbGJyYW5jaA==');
INSERT INTO public.activemq_msgs VALUES (1, 'queue://orders', 'ID:test-1-1:1:1:1', 1, 0, '\x000000b9180000000000017b01000d49443a746573742d312d313a310000000000000001000000000000000101640100066f72646572730000016e00017b01000d49443a746573742d312d313a3100000000000000010000000000000001000000000000000100000000000000010000000000000001000000000000000004000000018bcfe568010001000000096d65737361676520310000000000000000000000000000000000000000000000000000000000000000000000000000', 0, 'LQAAAAAAAAAAAAAAAAcABmdsb2JhbGJyYW5jaA==');
INSERT INTO public.activemq_msgs_baton_audit VALUES (1, false, '\x71756575653a2f2f6f72646572730049443a746573742d312d313a313a313a313a310071756575653a2f2f6f72646572730049443a746573742d312d313a313a313a313a320071756575653a2f2f6f72646572730049443a746573742d312d313a313a313a313a330071756575653a2f2f6f72646572730049443a746573742d312d313a313a313a313a3400');
INSERT INTO public.activemq_msgs_baton_fence VALUES (1, 1, 7620459091035842035, 1);
INSERT INTO public.activemq_msgs_baton_owed VALUES (1, 5, 0, 8556019582252848416, NULL);
INSERT INTO public.activemq_msgs_baton_owed VALUES (2, 5, 0, 8556019582252848416, NULL);
INSERT INTO public.activemq_msgs_baton_owed VALUES (2, 6, 0, 3179248644037137789, NULL);
INSERT INTO public.activemq_msgs_baton_owed VALUES (1, 7, 0, -4012373794864718419, NULL);
INSERT INTO public.activemq_msgs_baton_owed VALUES (2, 7, 0, -4012373794864718419, NULL);
INSERT INTO public.activemq_msgs_baton_subs VALUES (1, 'topic://prices', 'billing', 'all', '', false);
INSERT INTO public.activemq_msgs_baton_subs VALUES (2, 'topic://prices', 'audit', 'größe', '', false);
ALTER TABLE ONLY public.activemq_lock_baton
    ADD CONSTRAINT activemq_lock_baton_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.activemq_lock
    ADD CONSTRAINT activemq_lock_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.activemq_msgs_baton_audit
    ADD CONSTRAINT activemq_msgs_baton_audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.activemq_msgs_baton_fence
    ADD CONSTRAINT activemq_msgs_baton_fence_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.activemq_msgs_baton_owed
    ADD CONSTRAINT activemq_msgs_baton_owed_pkey PRIMARY KEY (sub, id);
ALTER TABLE ONLY public.activemq_msgs_baton_subs
    ADD CONSTRAINT activemq_msgs_baton_subs_pkey PRIMARY KEY (sub);
ALTER TABLE ONLY public.activemq_msgs
    ADD CONSTRAINT activemq_msgs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.activemq_acks
    ADD CONSTRAINT pk_activemq_acks PRIMARY KEY (container, client_id, sub_name, priority);
CREATE INDEX activemq_acks_xidx ON public.activemq_acks USING btree (xid);
CREATE INDEX activemq_msgs_baton_omidx ON public.activemq_msgs_baton_owed USING btree (((- id)));
CREATE INDEX activemq_msgs_baton_oridx ON public.activemq_msgs_baton_owed USING btree (sub, (((LEAST(GREATEST(priority, (0)::bigint), (9)::bigint) << 56) + id))) WHERE (priority > 0);
CREATE INDEX activemq_msgs_baton_qidx ON public.activemq_msgs USING btree (container COLLATE "C", ((id + 0)));
CREATE INDEX activemq_msgs_baton_ridx ON public.activemq_msgs USING btree (container COLLATE "C", (((LEAST(GREATEST(priority, (0)::bigint), (9)::bigint) << 56) + id))) WHERE (priority > 0);
CREATE INDEX activemq_msgs_cidx ON public.activemq_msgs USING btree (container);
CREATE INDEX activemq_msgs_eidx ON public.activemq_msgs USING btree (expiration);
CREATE INDEX activemq_msgs_iidx ON public.activemq_msgs USING btree (id, xid, container);
CREATE INDEX activemq_msgs_midx ON public.activemq_msgs USING btree (msgid_prod, msgid_seq);
CREATE INDEX activemq_msgs_pidx ON public.activemq_msgs USING btree (priority);
CREATE INDEX activemq_msgs_xidx ON public.activemq_msgs USING btree (xid);
