/* The commands and their flags, and the parsing and help that follow from them. */
#pragma once

#include "core/adapters.h"

enum {
    EXIT_CLEAN = 0,
    EXIT_FOUND = 1,
    EXIT_TROUBLE = 2
};

typedef enum {
    SETTING_TEXT,
    SETTING_YAML_FILE, /* Its contents are the value. */
    SETTING_PATH,
    SETTING_PIPELINE, /* A path, or the name of a shipped one. */
    SETTING_LIST,
    SETTING_GLOBS,
    SETTING_ADAPTERS /* Stands for the flags in the adapters' manifests. */
} SettingType;

/* An operand or a flag that sets a key of the command's pipeline. */
typedef struct {
    const char *name;
    const char *placeholder; /* NULL for a flag that takes no value. */
    const char *keys;        /* Separated by spaces. One that ends in a dot is a list to add to. */
    const char *help;
    char letter;
    SettingType type;
    const char *reference_keys; /* More keys, which are set only along with --reference. */
    gboolean needs_reference;
    GStrv given; /* In an invocation's copy; NULL if it was not given. */
} Setting;

typedef enum {
    COMMAND_RUN,    /* Runs the user's pipeline. */
    COMMAND_JUDGE,  /* Runs the shipped pipeline of its name, for a verdict. */
    COMMAND_REPORT, /* The same, but the verdict does not decide the exit status. */
    COMMAND_VIEW,   /* The same, for what it prints. */
    COMMAND_RECORD, /* Its flags' keys are environment variables. */
    COMMAND_VERIFY, /* The same, and then `check`. */
    COMMAND_RUNS,
    COMMAND_PRUNE,
    COMMAND_PLUGINS,
    COMMAND_DEVICES
} CommandKind;

typedef struct {
    const char *name;
    CommandKind kind;
    const char *summary;
    const Setting *operands, *flags; /* Each ends with a NULL name. */
    guint required_operands;
    gboolean has_formats; /* Its first operand chooses among the pipelines in its folder. */
} Command;

typedef struct {
    const Command *command;
    GStrv operands;
    Setting *flags;
    Adapters *adapters; /* For a command that has their flags. */
    GStrv sets;
    gboolean json, tap;
    int jobs;
    char *text; /* Help or the version, to print instead of running. */
} Invocation;

/* On failure, `json` and `tap` still say in which form the user wants the error. */
gboolean invocation_parse(Invocation *invocation, char **arguments, GError **error);
/* The last value that was given for one of the command's own flags, or NULL. */
const char *invocation_flag(const Invocation *invocation, const char *name);
void invocation_clear(Invocation *invocation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Invocation, invocation_clear)
