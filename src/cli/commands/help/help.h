/* The words that --help and the manual page share. */
#ifndef ALDER_CLI_COMMANDS_HELP_HELP_H
#define ALDER_CLI_COMMANDS_HELP_HELP_H

/* Paragraphs, separated by newlines. */
extern const char help_introduction[];
extern const char help_notation[];
extern const char help_exit_codes[];
/* Shell lines. */
extern const char help_example[];

#endif
