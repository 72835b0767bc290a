# Joins the library into crew.h, crew.c and crew.hpp in the folder $TWO_FILES. `./run two-files`
# calls it from the top of the tree, with the licence and then each of the library's .c files.

function exists(path,    line, status) {
    status = (getline line < path)
    close(path)
    return status >= 0
}

# The file of this tree that a line of `from` includes, or "" if it includes none.
function included_by(line, from,    name, folder) {
    if (line !~ /^#[ ]*include[ ]*["<]/)
        return ""
    name = line
    sub(/^[^"<]*["<]/, "", name)
    sub(/[">].*/, "", name)
    folder = from
    sub(/[^\/]*$/, "", folder)
    if (name ~ /^crew\//)
        return "include/" name
    if (line ~ /^[^<]*"/ && exists(folder name))
        return folder name
    if (exists("lib/" name))
        return "lib/" name
    return exists("lib/platform/" name) ? "lib/platform/" name : ""
}

# Writes a file once, after the files that it includes.
function paste(path, output,    line, status, lines, count, i, header, text) {
    if (path in pasted)
        return
    pasted[path] = 1
    while ((status = (getline line < path)) > 0)
        lines[++count] = line
    close(path)
    if (status < 0) {
        print "cannot read " path > "/dev/stderr"
        exit 1
    }
    for (i = 1; i <= count; i++) {
        header = included_by(lines[i], path)
        if (header)
            paste(header, output)
        else
            text = text lines[i] "\n"
    }
    gsub(/\n\n\n+/, "\n\n", text)
    text = "\n/* ---- " path " ---- */\n\n" text
    if (path ~ /^lib\//)
        library[++library_files] = text
    else
        printf "%s", text > output
    if (path ~ /\.[ch]$/)
        scan(text, path ~ /^lib\// ? "private" : "public")
}

# In a unity build, crew.c shares its file scope with the user's code. So each name that it has at
# file scope gets the suffix __crew, unless it starts with crew_ already.

function note_private(name) {
    if (name !~ /^(_|crew_|CREW_|(void|int|struct|union|enum|static_assert|alignas)$)/)
        private[name] = 1
}

# Takes the next token off `rest`. Spaces, a comment, a literal or an #include is one token.
function next_token(    size, token) {
    if (substr(rest, 1, 2) == "/*")
        size = index(rest, "*/") + 1
    else if (match(rest, /^([A-Za-z0-9_]+|[ \t]+|->|\\\n|#[ ]*include[^\n]*)/) ||
             match(rest, /^("([^"\\]|\\.)*"|'([^'\\]|\\.)*')/))
        size = RLENGTH
    else
        size = 1
    token = substr(rest, 1, size)
    rest = substr(rest, size + 1)
    return token
}

# Does the present token declare such a name? `last` and `before` are the two tokens before it.
# `body` has the kind of each open brace, `depth` counts them, and `parens` counts parentheses.
function is_at_file_scope() {
    if (directive)
        return (before last) == "#define"
    if (body[depth] == "enum")
        return last ~ /^[{,]$/
    if (depth)
        return last ~ /^(struct|union|enum)$/ && rest ~ /^ [{]/
    if (parens)
        return declares_type && parens == 1 && (before last) == "(*"
    return rest ~ /^ ?([=;,[{]|\([^*])/
}

# Returns C text with the suffixes added. It also notes the names at file scope of "private" text,
# and the fields of "public" text, which must keep their names.
function scan(text, kind,    result, token, is_field) {
    for (rest = text; rest != ""; result = result token) {
        token = next_token()
        if (token == "\n")
            directive = 0
        if (token ~ /^([ \t\n\\]|\/\*|#[ ]*include)/)
            continue
        if (token == "#")
            directive = 1
        is_field = last ~ /^(\.|->)$/ || (body[depth] == "struct" && rest ~ /^([;,[]|\)\()/)
        if (kind == "public" && is_field)
            public_field[token] = 1
        if (kind == "private" && token ~ /^[A-Za-z]/ && is_at_file_scope())
            note_private(token)
        if (!directive) {
            declares_type = token == "typedef" || (declares_type && token != ";")
            parens += (token == "(") - (token == ")")
            if (token == "{")
                body[++depth] = (before " " last) ~ /(^| )enum( |$)/ ? "enum" : \
                                (before " " last) ~ /(^| )(struct|union)( |$)/ ? "struct" : ""
            if (token == "}")
                depth--
        }
        before = last
        last = token
        if (token in private && !(is_field && token in public_field))
            token = token "__crew"
    }
    return result
}

# Writes a C++ header once, with each part in the place of its #include. The parts have to stay
# between the lines of crew.hpp that set macros aside.
function paste_in_place(path, output,    line, status, header) {
    if (path in pasted)
        return
    pasted[path] = 1
    while ((status = (getline line < path)) > 0) {
        header = included_by(line, path)
        if (header ~ /\.hpp$/)
            paste_in_place(header, output)
        else
            print (header ? "#include \"crew.h\"" : line) > output
    }
    close(path)
    if (status < 0) {
        print "cannot read " path > "/dev/stderr"
        exit 1
    }
}

function write_banner(output,    line) {
    print "/* Generated from crew's sources by `./run two-files`. Change those, not this file.\n" \
          " * Build with: cc -pthread main.c crew.c\n *" > output
    while ((getline line < ARGV[1]) > 0)
        print (line ? " * " line : " *") > output
    close(ARGV[1])
    print " */" > output
}

BEGIN {
    header_file = ENVIRON["TWO_FILES"] "/crew.h"
    write_banner(header_file)
    paste("include/crew/crew.h", header_file)

    cpp_file = ENVIRON["TWO_FILES"] "/crew.hpp"
    write_banner(cpp_file)
    paste_in_place("include/crew/crew.hpp", cpp_file)

    source_file = ENVIRON["TWO_FILES"] "/crew.c"
    write_banner(source_file)
    paste("cmake/two-files-prelude.in", source_file)
    # The system's headers define many macros, so the files that include them come last.
    for (platform = 0; platform <= 1; platform++)
        for (argument = 2; argument < ARGC; argument++)
            if ((ARGV[argument] ~ /^lib\/platform\//) == platform)
                paste(ARGV[argument], source_file)
    for (file = 1; file <= library_files; file++)
        printf "%s", scan(library[file]) > source_file
}
