#include "base/settings.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "base/world.h"

static const struct fsh_settings defaults = {
    .warn_after = 60, .link_timeout = 20, .abort_timeout = 30};
static const char *const requirements[] = {"any", "rdma", "mapped"};

enum type { PRESENCE, SWITCH, SIZE, COUNT, SECONDS, REQUIREMENT, TEXT };

static const char *const valid_values[] = {
    [SWITCH] = "0 or 1, or a word such as true or off",
    [SIZE] = "a size such as 4096, 20k, 3.1M or 5G",
    [COUNT] = "a whole number, 0 or more",
    [SECONDS] = "a time such as 30, 0.5s, 200ms or 5min",
    [REQUIREMENT] = "mapped, rdma or any",
    [TEXT] = "at most 63 characters",
};

#define FIELD(name) offsetof(struct fsh_settings, name)

static const struct setting {
    const char *name, *old_name;
    size_t field;
    enum type type;
    bool is_shared; /* must be the same on all PEs */
    const char *meaning;
} table[] = {
    {"SHMEM_VERSION", "SMA_VERSION", FIELD(version), PRESENCE, false,
     "Print the library's version at init"},
    {"SHMEM_INFO", "SMA_INFO", FIELD(info), PRESENCE, false, "Print this table at init"},
    {"SHMEM_DEBUG", "SMA_DEBUG", FIELD(debug), PRESENCE, false,
     "Say what the library decides, and why"},
    {"SHMEM_SYMMETRIC_SIZE", "SMA_SYMMETRIC_SIZE", FIELD(symmetric_size), SIZE, true,
     "The host heap's size at init; it grows on demand"},
    {"FARSHMEM_PES_PER_NODE", NULL, FIELD(pes_per_node), COUNT, true,
     "Treat each N consecutive PEs as a node (0: the real nodes)"},
    {"FARSHMEM_REQUIRE", NULL, FIELD(require), REQUIREMENT, true,
     "mapped or rdma: fail rather than use a slower path"},
    {"FARSHMEM_DISABLE_P2P", NULL, FIELD(disable_p2p), SWITCH, true,
     "1: map no other PE's GPU heap, and stage through host memory"},
    {"FARSHMEM_DISABLE_FABRIC", NULL, FIELD(disable_fabric), SWITCH, true,
     "1: use the network between nodes, even where NVLink joins them"},
    {"FARSHMEM_WARN_AFTER", NULL, FIELD(warn_after), SECONDS, false,
     "Seconds after which a wait prints one line, and goes on (0: never)"},
    {"FARSHMEM_TIMEOUT", NULL, FIELD(timeout), SECONDS, false,
     "Seconds after which a wait reports and ends the job (0: never)"},
    {"FARSHMEM_LINK_TIMEOUT", NULL, FIELD(link_timeout), SECONDS, false,
     "Seconds of silence from another node that end the job (0: never)"},
    {"FARSHMEM_ABORT_TIMEOUT", NULL, FIELD(abort_timeout), SECONDS, false,
     "Seconds that a process may outlive a failed job without shmemx_abort (0: any)"},
    {"FARSHMEM_INTERFACE", NULL, FIELD(interface), TEXT, false,
     "The IP interfaces over which machines start and watch each other"},
    {"FARSHMEM_PROGRESS_SPIN", NULL, FIELD(progress_spin), SWITCH, false,
     "1: the progress thread keeps polling when idle, and takes a core"},
    {"FARSHMEM_NETWORK_THREADS", NULL, FIELD(network_threads), COUNT, false,
     "1 or 2 threads carry kernels' traffic over TCP (0: as cores allow)"},
    {"FARSHMEM_STATS", NULL, FIELD(stats), SWITCH, false,
     "1: at finalize, print operations and bytes by peer and path"},
};

static const struct setting *const table_end = table + sizeof table / sizeof *table;

/* Digits with at most one point, whatever the locale. Returns what follows them, or NULL. */
static const char *parse_decimal(const char *text, long double *number) {
    long double digits = 0, divisor = 1;
    bool has_digit = false, has_point = false;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !has_point); text++) {
        if (*text == '.') {
            has_point = true;
            continue;
        }
        has_digit = true;
        digits = digits * 10 + (*text - '0');
        if (has_point) divisor *= 10;
    }
    *number = digits / divisor;
    return has_digit && isfinite(*number) ? text : NULL;
}

/* Scales `number` by an exponent such as "e9" or "E-3", if `text` starts with one. */
static const char *parse_exponent(const char *text, long double *number) {
    if (tolower((unsigned char)*text) != 'e') return text;
    if (!isdigit((unsigned char)text[text[1] == '+' || text[1] == '-' ? 2 : 1])) return text;
    char *rest;
    long exponent = strtol(text + 1, &rest, 10);
    long double power = powl(10, fabsl((long double)exponent));
    if (*number > 0) *number = exponent < 0 ? *number / power : *number * power;
    return rest;
}

static const char *skip_spaces(const char *text) {
    while (isspace((unsigned char)*text)) text++;
    return text;
}

/* Whether `text` is one of `words`, which spaces separate, in any case and before any spaces. */
static bool is_one_of(const char *text, const char *words) {
    for (size_t length; *words; words = skip_spaces(words + length)) {
        length = strcspn(words, " ");
        if (strncasecmp(text, words, length) == 0 && !*skip_spaces(text + length)) return true;
    }
    return false;
}

/* Returns the unit that follows the number, which may be empty; or NULL if there is no number. */
static const char *parse_number(const char *text, long double *number) {
    const char *rest = parse_decimal(text + (*text == '+'), number);
    return rest ? skip_spaces(parse_exponent(rest, number)) : NULL;
}

/* The standard ignores whatever follows the multiplier, and rounds up. */
static bool parse_size(const char *text, size_t *size) {
    static const char multipliers[] = "kmgt";
    long double number;
    const char *unit = parse_number(text, &number);
    if (!unit) return false;
    if (*unit && !is_one_of(unit, "b byte bytes")) {
        const char *multiplier = strchr(multipliers, tolower((unsigned char)*unit));
        if (!multiplier) return false;
        number *= (long double)(1ULL << 10 * (multiplier - multipliers + 1));
    }
    if (number > (long double)(SIZE_MAX / 2)) return false;
    *size = (size_t)ceill(number);
    return true;
}

/* 0 if `unit` is no unit of time. */
static long double seconds_in(const char *unit) {
    if (!*unit || is_one_of(unit, "s sec secs second seconds")) return 1;
    if (is_one_of(unit, "us usec")) return 1e-6L;
    if (is_one_of(unit, "ms msec")) return 1e-3L;
    if (is_one_of(unit, "m min mins minute minutes")) return 60;
    return is_one_of(unit, "h hr hour hours") ? 3600 : 0;
}

static bool parse_seconds(const char *text, double *seconds) {
    long double number = 0;
    const char *unit = is_one_of(text, "never none off inf") ? "" : parse_number(text, &number);
    if (!unit || seconds_in(unit) == 0 || number * seconds_in(unit) > INT_MAX) return false;
    *seconds = (double)(number * seconds_in(unit));
    return true;
}

static bool parse_count(const char *text, int *count) {
    long double number;
    const char *unit = parse_number(text, &number);
    if (!unit || *unit || number > INT_MAX || number != floorl(number)) return false;
    *count = (int)number;
    return true;
}

static bool parse_switch(const char *text, bool *is_on) {
    *is_on = is_one_of(text, "1 true yes y on");
    return *is_on || is_one_of(text, "0 false no n off");
}

static bool parse_requirement(const char *text, enum fsh_requirement *requirement) {
    for (enum fsh_requirement each = FSH_REQUIRE_NOTHING; each <= FSH_REQUIRE_MAPPED; each++) {
        if (!is_one_of(text, requirements[each])) continue;
        *requirement = each;
        return true;
    }
    return false;
}

static bool parse(const char *text, enum type type, void *value) {
    if (type == PRESENCE) return *(bool *)value = true;
    text = skip_spaces(text);
    if (!*text) return true; /* the same as not set */
    if (type == SIZE) return parse_size(text, value);
    if (type == REQUIREMENT) return parse_requirement(text, value);
    if (type == SECONDS) return parse_seconds(text, value);
    if (type == COUNT) return parse_count(text, value);
    if (type == SWITCH) return parse_switch(text, value);
    return strlen(text) < FSH_SETTING_CHARS && snprintf(value, FSH_SETTING_CHARS, "%s", text) > 0;
}

static const char *value_in(char *const *environment, const char *name) {
    size_t length = strlen(name);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, name, length) == 0 && (*environment)[length] == '=')
            return *environment + length + 1;
    return NULL;
}

fsh_status fsh_settings_read(struct fsh_settings *settings, char *const *environment) {
    fsh_status status = FSH_OK;
    struct fsh_settings found;
    memcpy(&found, &defaults, sizeof found);
    for (const struct setting *setting = table; setting < table_end; setting++) {
        const char *name = setting->name, *text = value_in(environment, name);
        if (!text && setting->old_name) {
            name = setting->old_name;
            text = value_in(environment, name);
        }
        if (text && !parse(text, setting->type, (char *)&found + setting->field))
            status =
                fsh_error(FSH_ERR_ARGUMENT, "%s%s%s=%.80s is not valid; it must be %s",
                          status == FSH_OK ? "" : fsh_error_message(), status == FSH_OK ? "" : ". ",
                          name, text, valid_values[setting->type]);
    }
    /* A unique id's thread may be reading them while init reads the same environment again. */
    if (memcmp((void *)settings, (void *)&found, sizeof found) != 0)
        memcpy(settings, &found, sizeof found);
    return status;
}

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

/* The number of characters to insert, drop or change. */
static size_t edit_distance(const char *typed, size_t length, const char *name) {
    size_t row[FSH_SETTING_CHARS], width = strlen(name);
    for (size_t j = 0; j <= width; j++) row[j] = j;
    for (size_t i = 1; i <= length; i++) {
        size_t diagonal = row[0];
        row[0] = i;
        for (size_t j = 1; j <= width; j++) {
            size_t change = diagonal + (toupper((unsigned char)typed[i - 1]) != name[j - 1]);
            diagonal = row[j];
            row[j] = least(change, least(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

static void check_name(const char *typed, size_t length) {
    const char *nearest = NULL;
    size_t shortest = SIZE_MAX;
    for (const struct setting *setting = table; setting < table_end; setting++) {
        if (strncmp(typed, setting->name, length) == 0 && !setting->name[length]) return;
        size_t distance = edit_distance(typed, length, setting->name);
        if (distance >= shortest) continue;
        shortest = distance;
        nearest = setting->name;
    }
    fsh_report(NULL, "%.*s is not a setting, and is ignored; did you mean %s?",
               (int)least(length, 80), typed, nearest);
}

void fsh_settings_check_names(char *const *environment) {
    static const char prefix[] = "FARSHMEM_";
    for (; environment && *environment; environment++)
        if (strncmp(*environment, prefix, sizeof prefix - 1) == 0)
            check_name(*environment, strcspn(*environment, "="));
}

/* Returns `text` or a constant. */
static const char *show(const struct setting *setting, char text[FSH_SETTING_CHARS]) {
    const void *value = (const char *)&fsh_world.settings + setting->field;
    switch (setting->type) {
    case PRESENCE:
        return *(const bool *)value ? "set" : "unset";
    case SWITCH:
        return *(const bool *)value ? "1" : "0";
    case SIZE:
        snprintf(text, FSH_SETTING_CHARS, "%zu", *(const size_t *)value);
        return text;
    case COUNT:
        snprintf(text, FSH_SETTING_CHARS, "%d", *(const int *)value);
        return text;
    case SECONDS:
        snprintf(text, FSH_SETTING_CHARS, "%g", *(const double *)value);
        return text;
    case REQUIREMENT:
        return requirements[*(const enum fsh_requirement *)value];
    default:
        return *(const char *)value ? value : "any";
    }
}

void fsh_settings_print(FILE *stream) {
    char value[FSH_SETTING_CHARS];
    for (const struct setting *setting = table; setting < table_end; setting++) {
        fprintf(stream, "  %-24s %-8s %s\n", setting->name, show(setting, value), setting->meaning);
    }
}

void fsh_settings_describe_shared(char *text, size_t size) {
    char value[FSH_SETTING_CHARS];
    size_t used = 0;
    for (const struct setting *setting = table; setting < table_end; setting++) {
        if (!setting->is_shared || used >= size) continue;
        used += (size_t)snprintf(text + used, size - used, "%s%s=%s", used ? " " : "",
                                 setting->name, show(setting, value));
    }
}
