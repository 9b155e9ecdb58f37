/* Data to stdout and notes to stderr. Commands print through these alone, so that nothing a peer chose reaches a
 * terminal unescaped and no failed write goes unnoticed. */
#ifndef ALDER_CLI_IO_OUTPUT_H
#define ALDER_CLI_IO_OUTPUT_H

#include "json/writer.h"

/* What waits to be written. Append to it, then end the line. Stdout serves one thread. */
struct buffer *output_buffer(void);
/* Writes once enough has gathered; the second adds a newline first. */
void output_end_record(void);
void output_end_line(void);
/* Appends formatted text, with control characters escaped; the second also ends the line. */
void output_text(const char *format, ...) ERROR_FORMAT(1);
#define output_line(...) (output_text(__VA_ARGS__), output_end_line())
/* A line of a report: a label in a column of its own, then the formatted value. */
#define output_field(label, ...) (output_text("%-14s", label), output_line(__VA_ARGS__))
/* Around a line that is one JSON object. The first gives the buffer to put its members in. */
struct buffer *output_open_object(void);
void output_close_object(void);
/* A command's one result: the line `text`, or with json the line {key: text}. */
void output_result(bool json, const char *key, const char *text);
/* Exact bytes for a pipe or a file; for a terminal, escaped lines. */
void output_bytes(struct slice bytes);

/* Writes what waits. ALDER_END if the reader has closed the pipe, which is no failure; ALDER_IO; ALDER_INTERRUPTED.
 * Once a write has failed, output is discarded and every call gives the same status. */
enum alder_status output_flush(struct alder_error *err);
/* Whether a write has failed, so that a long listing can stop early. */
bool output_failed(void);
/* How many bytes have been given for stdout so far, and how many of them have been written. */
uint64_t output_offset(void);
uint64_t output_written(void);
bool output_is_terminal(void);

/* A line on stderr, escaped. Any thread may call these. */
void output_plain_note(const char *format, ...) ERROR_FORMAT(1);
#define output_note(...) output_plain_note("alder: " __VA_ARGS__)
/* Shows a line on stderr, if that is a terminal, until the next one, a note, or data for the terminal replaces it.
 * NULL removes it. */
void output_transient(const char *text);

/* Appends text with control characters, and bytes that are not UTF-8, spelled as \n, \x1b or \u202e. */
void output_escape(struct buffer *out, struct slice text);

#endif
