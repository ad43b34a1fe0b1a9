#!/usr/bin/perl
# Keeps a task's tree in order. It runs as root, in /app.
#
#   advance BRIDGE  Moves the tree and its .git to a later commit.
#   seal [LIST]     Records the built tree, and then leaves the solver the bare commit. LIST names source files
#                   that git does not know; with any, the tree stays as it is.
#   apply FOLDER    Applies `patch` to the commit.
#   settle FOLDER   Puts back whatever a solution changed among the protected paths, and lays the tests over it.
#   unbuild         Removes what the build had left in the tree, but for the dependencies.
#   undo            Takes a solution and the tests away again.
#
# FOLDER holds tests.patch, the patterns `protected` and `taken-up`, and the lists `free` (paths that are the
# solver's whatever their names), `kept` (those that are the task's) and `own-tests` (those whose inner tests
# the fix changes). $JOB/controls.patch, if it is there, applies after the tests. Both `advance` and `settle`
# leave the paths that differ from the last build in /opt/heragent-task/changed.
use strict;
use File::Basename qw(basename dirname);
use File::Path 'make_path';

my $task = '/opt/heragent-task';
my $TESTS_DO_NOT_APPLY = 3;
make_path $task;

sub slurp { open my $file, '<:raw', $_[0] or return; local $/; scalar <$file> }
sub spill { unlink $_[0]; open my $file, '>:raw', $_[0] or die "$_[0]: $!\n"; print $file $_[1] }
sub rewrite { open my $file, '>:raw', $_[0] or die "$_[0]: $!\n"; print $file $_[1] }
sub output { open my $said, '-|:raw', @_ or die "$_[0]: $!\n"; local $/; <$said> // '' }
sub records { split /\0/, output(@_) }
sub run { system(@_) == 0 or die "@_ failed\n" }
sub quietly { system('sh', '-c', '"$@" >/dev/null 2>&1', 'sh', @_) == 0 }
sub list { split /\0/, slurp($_[0]) // '' }
sub set { map { $_ => 1 } @_ }
sub feed { my $paths = shift; open my $to, '|-', @_; print $to map "$_\0", @$paths; close $to or die "@_ failed\n" }

# A repository of our own, so that nothing a solution does to /app/.git or its settings can matter.
sub use_own_git { @ENV{qw(GIT_DIR GIT_WORK_TREE GIT_LITERAL_PATHSPECS)} = ("$task/git", '/app', 1) }

sub edited { quietly(qw(git update-index -q --refresh)); records(qw(git diff-files --name-only --ignore-submodules -z)) }

# The index `index` records the tree as it was built, and `base` as the solver got it.
sub use_copy_of {
    my ($index) = grep -f, map "$task/git/$_", @_, 'index';
    run(qw(cp -p), $index, $ENV{GIT_INDEX_FILE} = "$task/git/scratch");
    return output(qw(git write-tree --missing-ok)) =~ s/\s//gr;
}

# Makes these paths what the index has, or removes those that it lacks.
sub check_out {
    my %wanted = set records(qw(git ls-files -z));
    unlink grep !$wanted{$_}, @_;
    feed([grep $wanted{$_}, @_], qw(git checkout-index -f -u -z --stdin));
}

# What git stores for a patch or the tests goes with the folder, so that no build can count their versions.
sub keep_objects_in {
    make_path $ENV{GIT_OBJECT_DIRECTORY} = "$_[0]/objects";
    $ENV{GIT_ALTERNATE_OBJECT_DIRECTORIES} = "$task/git/objects";
}

sub listing {
    my @found = records(qw(find . -xdev -mindepth 1 -name .git -prune -o -printf), '%y %Ts %s\0%P\0');
    return map { $found[2 * $_ + 1] => $found[2 * $_] =~ s/^d.*/d/r } 0 .. @found / 2 - 1;
}

sub is_dependency { $_[0] =~ m{(^|/)(node_modules|site-packages|\.venv|vendor/bundle)/} }

# Builds go by time stamps, and none of them notices all that these do.
sub note_changes {
    my ($tracked, $files, @changed) = @_;
    my %gone = map { basename($_) =~ s/\..*//r => 1 } grep { !-e && /\.\w+$/ } @changed;
    for my $path (grep { !$tracked->{$_} && $files->{$_} ne 'd' && !is_dependency($_) } keys %$files) {
        unlink $path if $path =~ /\.(o|lo|class|[cm]?js|pyc)$/ && $gone{ basename($path) =~ s/[.\$].*//r };
    }
    for (grep /\.py$/, @changed) {
        my ($folder, $stem) = (dirname($_), basename($_, '.py'));
        opendir my $cache, "$folder/__pycache__";
        unlink "${_}c", map "$folder/__pycache__/$_", grep /^\Q$stem\E\./, readdir $cache;
    }
    # A hand-written Makefile seldom knows which headers a file includes.
    my $is_plain = !grep m{(^|/)(CMakeCache\.txt|build\.ninja|\.deps)$}, keys %$files;
    if ($is_plain && grep /(\.(h|hh|hpp|hxx|inc|inl|def|mk)|Makefile)$/, @changed) {
        utime undef, undef, grep { /\.(c|cc|cpp|cxx|pyx)$/ && -f && !-l } keys %$tracked;
    }
    spill "$task/changed", join '', map "$_\0", @changed;
}

# A bridge is the commit's id, the lines of packed-refs, an empty line, and a pack of the objects that are new.
sub advance {
    my ($commit, $tags, $pack) = slurp($_[0]) =~ /\A(\w+)\n((?:.+\n)*)\n((?s:.*))\z/ or die "the bridge is damaged\n";
    spill ".git/objects/pack/pack-$commit.pack", $pack;
    spill ".git/objects/pack/pack-$commit.promisor", '';
    run(qw(git index-pack), ".git/objects/pack/pack-$commit.pack");
    my %changes = reverse records(qw(git diff-tree -r -z --no-renames HEAD), $commit);
    my %absent = set output(qw(git rev-list --objects --no-walk --missing=print), $commit) =~ /^\?(\w+)/mg;
    my @entries = map { join(' ', (split ' ', $changes{$_})[1, 3]) . "\t$_" } keys %changes;
    # Removals come first, since a folder may take a file's place.
    feed([sort @entries], qw(git update-index -z --index-info));
    # A checkout withholds the content of a private file.
    my %withheld = set grep $absent{ (split ' ', $changes{$_})[3] }, keys %changes;
    feed([keys %withheld], qw(git update-index --skip-worktree -z --stdin));
    check_out(grep !$withheld{$_}, keys %changes);
    spill '.git/packed-refs', $tags;
    spill '.git/HEAD', "$commit\n";
    note_changes({ set records(qw(git ls-files -z)) }, { listing() }, keys %changes);
}

sub seal {
    my @sources = $_[0] ? list($_[0]) : ();
    my @more = grep { -e || -l } @sources;
    my $format = output(qw(sh -c), 'git rev-parse --show-object-format 2>/dev/null') =~ /sha256/;
    run(qw(git init -q --bare --template=), $format ? '--object-format=sha256' : (), "$task/git");
    if (-f '.git/index') {
        spill "$task/git/objects/info/alternates", "/app/.git/objects\n";
        run(qw(cp -p .git/index), "$task/git/index");
    }
    use_own_git();
    run(qw(git config core.bare false));
    run(qw(git config core.checkStat minimal));
    run(qw(git config core.trustctime false));
    spill "$task/git/info/attributes", "* -text -filter -ident\n" if make_path "$task/git/info";
    feed([records(qw(git ls-files -z))], qw(git update-index --no-assume-unchanged -z --stdin));
    feed([records(qw(git diff-files --name-only --ignore-submodules -z)), @more], qw(git update-index --add --remove -z --stdin));
    my %files = listing();
    spill "$task/files", join '', map "$_\0$files{$_}\0", sort keys %files;
    my @regenerated = @sources || !-f '.git/index' ? () : hide_the_build();
    spill "$task/regenerated", join '', map "$_\0", @regenerated;
    run(qw(cp -p), "$task/git/index", $ENV{GIT_INDEX_FILE} = "$task/git/base");
    feed(\@regenerated, qw(git update-index --add --remove -z --stdin));
    # The tests' user could tell a control from the real tests by what is recorded here.
    chmod 0700, $task;
}

# Makes `git status` clean. Returns the committed files that the build had changed.
sub hide_the_build {
    delete local @ENV{qw(GIT_DIR GIT_WORK_TREE)};
    my @regenerated = edited();
    check_out(@regenerated);
    make_path '.git/info';
    open my $excluded, '>>:raw', '.git/info/exclude' or die ".git/info/exclude: $!\n";
    print $excluded map { '/' . escaped($_) . "\n" } records(qw(git ls-files -z --others --exclude-standard --directory));
    run(qw(git config diff.ignoreSubmodules dirty));
    return @regenerated;
}

sub escaped { $_[0] =~ s/([][*?\\ ])/\\$1/gr =~ tr/\n/?/r }

sub apply {
    my ($given) = @_;
    use_own_git();
    keep_objects_in($given);
    my $base = use_copy_of('base');
    my ($was, $free) = ({ list "$task/files" }, { set list "$given/free" });
    my %tracked = set records(qw(git ls-files -z));
    my @named = map { (split /\t/, $_, 3)[2] } records(qw(git apply --numstat -z), "$given/patch");
    # A diff of the solver's folder may hold what the build had left there.
    my @left_out = map { '--exclude=' . escaped($_) } grep { ($was->{$_} // 'd') ne 'd' && !$tracked{$_} && !$free->{$_} } @named;
    my @apply = qw(git apply --cached --whitespace=nowarn);
    # The later ways are for a patch without context, with other line ends, or whose context is off.
    my @ways = map [split], '', '--unidiff-zero', '--ignore-whitespace', map "--ignore-whitespace --unidiff-zero -C$_", 1, 0;
    for my $way (@ways) {
        # The fix of a commit that was split may need the lines of its tests around its own.
        for my $first ([], ["$given/tests.patch"]) {
            use_copy_of('base');
            next if @$first && !quietly(@apply, @$first);
            next unless quietly(@apply, @$way, @left_out, "$given/patch");
            return check_out(records(qw(git diff-index --cached --name-only --no-renames --ignore-submodules -z), $base));
        }
    }
    use_copy_of('base');
    system @apply, @left_out, "$given/patch";
    exit 1;
}

sub undo {
    use_own_git();
    use_copy_of('base');
    my ($was, $is, $tracked) = ({ list "$task/files" }, { listing() }, { set records(qw(git ls-files -z)) });
    my @paths = (edited(), grep { !$tracked->{$_} && $is->{$_} ne 'd' && $is->{$_} ne ($was->{$_} // '') } keys %$is);
    check_out(@paths);
    spill "$task/undone", join '', map "$_\0", @paths;
}

# A file that has changed since it was recorded is the solution's or the tests', and stays.
sub unbuild {
    use_own_git();
    use_copy_of('base');
    my ($was, $is, $tracked) = ({ list "$task/files" }, { listing() }, { set records(qw(git ls-files -z)) });
    my %changed = set list "$task/changed";
    unlink grep { $is->{$_} =~ /^f/ && $is->{$_} eq $was->{$_} && !$tracked->{$_} && !$changed{$_} && !is_dependency($_) } keys %$was;
}

# A committed file that the build writes goes back to what the build made, unless the solution changed it.
sub show_the_build {
    my ($was) = @_;
    my @regenerated = list "$task/regenerated" or return;
    my %edited = do { local $ENV{GIT_INDEX_FILE}; use_copy_of('base'); set edited() };
    check_out(@regenerated = grep !$edited{$_}, @regenerated);
    for (grep { -f && !-l } @regenerated) { my $time = (split ' ', $was->{$_})[1]; utime $time, $time, $_ }
}

# Returns the name by which code would reach a file. For some that is their folder's, and `a.test.js` is not `a`.
sub used_as { basename($_[0] =~ s{/(?:(?:__init__|index|mod|CMakeLists)\.\w+|[^/]*\.go)$}{}r) =~ s/(?<=.)(?:\.d)?\.\w+$//r }

# Returns those of the new files with a protected name that the solution's own code uses, even through another.
sub used_among {
    my ($doubtful, @code) = @_;
    my ($text, @used);
    while (@code) {
        $text .= join "\n", '', map slurp($_), grep { -f && !-l && !/\.(md|rst|log)$/ } @code;
        @code = grep { my $name = used_as($_); $text =~ /(?<![\w-])\Q$name\E(?![\w-])/ || m{^[^/]*\.go$} } @$doubtful;
        my %found = set @code;
        $doubtful = [grep !$found{$_}, @$doubtful];
        push @used, @code;
    }
    return @used;
}

# A module at the top of the tree is found before the runner's own of that name.
sub shadows {
    my ($name) = $_[0] =~ m{^(?:src/)?(\w+)(?:\.py|/__init__\.py)$} or return;
    return grep -e, glob "{/opt/*,/usr}/lib/python*/{,site-packages/}$name\{.py,/__init__.py}";
}

sub inner_tests { qr/^#\[cfg\(test\)\]\n(?:#\[.*\n)*(?:pub(?:\(\w+\))? )?mod ($_[0]) \{\n(?s:.*?)^\}/m }

# Gives a Rust file the modules of tests that the task's version has, each in place of the one of its name.
sub graft {
    my ($path, $tasks) = @_;
    my ($text, $any) = (slurp($path), inner_tests('\w+'));
    my $before = $text;
    while ($tasks =~ /($any)/g) {
        my ($module, $same) = ($1, inner_tests($2));
        $text = $text =~ $same ? $text =~ s/$same/$module/r : "$text\n$module\n";
    }
    rewrite $path, $text if $text ne $before;
}

# Returns where a Rust module is now, since `a.rs` and `a/mod.rs` are the same one.
sub module_file {
    my ($path) = @_;
    my ($found) = grep { -f && !-l } $path, $path =~ m{/mod\.rs$} ? $path =~ s{/mod\.rs$}{.rs}r : $path =~ s{\.rs$}{/mod.rs}r;
    return $found;
}

# The tests change this file too, so both changes are kept.
sub merge {
    my ($path, $patch, $base, $wanted) = @_;
    return if quietly(qw(git apply -R --check -C0), "--include=$path", $patch);
    spill "$task/base", $base;
    spill "$task/wanted", $wanted;
    return if quietly(qw(git apply -C1), "--include=$path", $patch);
    quietly(qw(git merge-file --theirs), $path, "$task/base", "$task/wanted");
}

sub settle {
    my ($given) = @_;
    use_own_git();
    keep_objects_in($given);
    my ($protected, $taken_up) = map { slurp "$given/$_" } qw(protected taken-up);
    my ($free, $kept, $own_tests) = map { +{ set list "$given/$_" } } qw(free kept own-tests);
    my (%was, %is, %has_source);
    %was = list "$task/files";
    show_the_build(\%was);
    %is = listing();
    my %tracked = set records(qw(git ls-files -z));
    for (keys %tracked) { my $up = $_; $has_source{$up} = 1 while ($up = dirname $up) ne '.' && !$has_source{$up} }
    my $is_built = sub {
        my $up = $_[0];
        return 1 if $was{$up} || is_dependency($up) || $up =~ /\.pyc$/;
        $up = dirname $up until $was{$up} || $up eq '.';
        return $up ne '.' && !$has_source{$up};
    };

    my $is_the_tasks = sub { !$free->{ $_[0] } && ($kept->{ $_[0] } || $_[0] =~ $protected) };

    my @edited = edited();
    my @added = grep { !$tracked{$_} && $is{$_} ne 'd' && $is{$_} ne ($was{$_} // '') } sort keys %is;
    my @back = grep $is_the_tasks->($_), @edited;
    my %foreign = set grep { !$free->{$_} && ($is_built->($_) || shadows($_)) } @added;
    my @doubtful = grep { !$foreign{$_} && $is_the_tasks->($_) && !/$taken_up/ } @added;
    my %used = set used_among(\@doubtful, grep { !$foreign{$_} && !$is_the_tasks->($_) } @edited, @added);
    my @away = grep { $foreign{$_} || $is_the_tasks->($_) && !$used{$_} } @added;
    unlink @away;
    feed(\@back, qw(git checkout-index -f -u -z --stdin));
    my @told = (@back, grep { !$was{$_} && !is_dependency($_) && !/\.pyc$/ } @away);
    print "heragent: put back: ", join(', ', @told[0 .. ($#told < 9 ? $#told : 9)]), "\n" if @told;
    my %undone = set @back, @away;
    my %changed = set grep !$undone{$_}, @edited, @added;

    my $original = sub { $tracked{ $_[0] } ? output(qw(git cat-file blob), ":$_[0]") : '' };
    my %base = map { $_ => $original->($_) } grep { $tracked{$_} } keys %changed;
    my $base = use_copy_of();
    my @apply = (qw(git apply --cached --whitespace=nowarn));
    for my $patch (grep -s, "$given/tests.patch", "$ENV{JOB}/controls.patch") {
        quietly(@apply, $patch) or system(@apply, '--ignore-whitespace', $patch) == 0 or exit $TESTS_DO_NOT_APPLY;
    }
    spill "$given/all.patch", output(qw(git diff-index --cached -p --no-renames), $base);
    my %wanted = set records(qw(git ls-files -z));
    my @tests = records(qw(git diff-index --cached --name-only --no-renames -z), $base);
    my %shared = set grep { $changed{$_} && $wanted{$_} && $tracked{$_} && -f && !-l } @tests;
    merge($_, "$given/all.patch", $base{$_}, output(qw(git cat-file blob), ":$_")) for keys %shared;
    unlink grep !$wanted{$_}, @tests;
    my %modules = map { $_ => module_file($_) } grep { /\.rs$/ && $wanted{$_} && !$own_tests->{$_} && module_file($_) } keys %changed;
    feed([grep { $wanted{$_} && !$shared{$_} && ($modules{$_} // $_) eq $_ } @tests], qw(git checkout-index -f -z --stdin));
    graft($modules{$_}, output(qw(git cat-file blob), ":$_")) for keys %modules;
    # What was built from a solution's version of a file must be built again.
    note_changes({ %tracked, %wanted, %changed }, \%was, keys %changed, @tests, @back, list("$task/undone"), grep $was{$_}, @away);
}

my $verb = shift;
chdir '/app' or die "/app: $!\n";
my %verbs = (advance => \&advance, seal => \&seal, apply => \&apply, settle => \&settle, unbuild => \&unbuild, undo => \&undo);
$verbs{$verb}->(@ARGV);
