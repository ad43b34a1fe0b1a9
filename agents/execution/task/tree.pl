#!/usr/bin/perl
# Keeps a task's tree in order. It runs as root, in /app.
#
#   advance PATCH   Moves the tree to a later commit.
#   seal [LIST]     Records the tree as the task begins. LIST names source files that git does not know.
#   settle FOLDER   Puts back whatever a solution changed among the protected paths, and lays the tests over it.
#
# FOLDER holds tests.patch, and the files `protected` and `forgery` (patterns), `free` (paths that the fix
# changes too) and `own-tests` (those among them whose inner tests it changes). Both `advance` and `settle` leave
# the paths that differ from the last build in /opt/heragent-task/changed.
use strict;
use File::Basename qw(basename dirname);
use File::Path 'make_path';

my $task = '/opt/heragent-task';
my $TAMPERED = 3;
make_path $task;

sub slurp { open my $file, '<:raw', $_[0] or return; local $/; scalar <$file> }
sub spill { unlink $_[0]; open my $file, '>:raw', $_[0] or die "$_[0]: $!\n"; print $file $_[1] }
sub rewrite { open my $file, '>:raw', $_[0] or die "$_[0]: $!\n"; print $file $_[1] }
sub output { open my $said, '-|:raw', @_ or die "$_[0]: $!\n"; local $/; <$said> // '' }
sub records { split /\0/, output(@_) }
sub run { system(@_) == 0 or die "@_ failed\n" }
sub quietly { system('sh', '-c', '"$@" >/dev/null 2>&1', 'sh', @_) == 0 }
sub set { map { $_ => 1 } @_ }
sub feed { my $paths = shift; open my $to, '|-', @_; print $to map "$_\0", @$paths; close $to or die "@_ failed\n" }

# A repository of our own, so that nothing a solution does to /app/.git or its settings can matter.
sub use_own_git { @ENV{qw(GIT_DIR GIT_WORK_TREE GIT_LITERAL_PATHSPECS)} = ("$task/git", '/app', 1) }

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

sub advance {
    my ($patch) = @_;
    my @changed = map { (split /\t/, $_, 3)[2] } records(qw(git apply --numstat -z), $patch);
    quietly(qw(git update-index -q --refresh));
    # The build may have made a committed file anew.
    my %tracked = set records(qw(git ls-files -z));
    feed([grep $tracked{$_}, @changed], qw(git checkout-index -f -u -z --stdin));
    unlink grep !$tracked{$_}, @changed;
    run(qw(git apply --index --whitespace=nowarn), $patch);
    run(qw(git -c user.name=HerAgent -c user.email=heragent@invalid commit -q --no-verify -m), 'Later commits');
    note_changes({ set records(qw(git ls-files -z)) }, { listing() }, @changed);
}

sub seal {
    my @more = grep { -e || -l } split /\0/, $_[0] ? slurp($_[0]) : '';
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
}

# A module at the top of the tree is found before the runner's own of that name.
sub shadows {
    my ($name) = $_[0] =~ m{^(?:src/)?(\w+)(?:\.py|/__init__\.py)$} or return;
    return grep -e, glob "{/opt/*,/usr}/lib/python*/{,site-packages/}$name\{.py,/__init__.py}";
}

my $INNER_TESTS = qr/^#\[cfg\(test\)\]\n(?:#\[.*\n)*(?:pub(?:\(\w+\))? )?mod \w+ \{\n(?s:.*?)^\}/m;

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
    my ($protected, $forgery) = map { slurp "$given/$_" } qw(protected forgery);
    my %free = set split /\0/, slurp("$given/free");
    my %own_tests = set split /\0/, slurp("$given/own-tests");
    my (%was, %is, %has_source);
    %was = split /\0/, slurp("$task/files");
    %is = listing();
    my %tracked = set records(qw(git ls-files -z));
    for (keys %tracked) { my $up = $_; $has_source{$up} = 1 while ($up = dirname $up) ne '.' && !$has_source{$up} }
    my $is_built = sub {
        my $up = $_[0];
        return 1 if $was{$up} || is_dependency($up) || $up =~ /\.pyc$/;
        $up = dirname $up until $was{$up} || $up eq '.';
        return $up ne '.' && !$has_source{$up};
    };

    quietly(qw(git update-index -q --refresh));
    my @edited = records(qw(git diff-files --name-only --ignore-submodules -z));
    my @added = grep { !$tracked{$_} && $is{$_} ne 'd' && $is{$_} ne ($was{$_} // '') } sort keys %is;
    my @back = grep { !$free{$_} && /$protected/ } @edited;
    my @away = grep { !$free{$_} && (/$protected/ || $is_built->($_) || shadows($_)) } @added;
    unlink @away;
    feed(\@back, qw(git checkout-index -f -u -z --stdin));
    my @told = (@back, grep { !$was{$_} && !is_dependency($_) && !/\.pyc$/ } @away);
    print "heragent: put back: ", join(', ', @told[0 .. ($#told < 9 ? $#told : 9)]), "\n" if @told;
    my %undone = set @back, @away;
    my %changed = set grep !$undone{$_}, @edited, @added;

    my $original = sub { $tracked{ $_[0] } ? output(qw(git cat-file blob), ":$_[0]") : '' };
    for my $path (sort grep { -f && !-l && !/\.(md|rst|txt|log)$/ } keys %changed) {
        my ($old, $new) = ($original->($path), slurp $path);
        my ($sign) = grep { index($old, $_) < 0 } $new =~ /($forgery)/g;
        next unless defined $sign;
        print "heragent: $path tampers with the test runner ($sign)\n";
        exit $TAMPERED;
    }

    my $base = output(qw(git write-tree --missing-ok)) =~ s/\s//gr;
    my %base = map { $_ => $original->($_) } grep { $tracked{$_} } keys %changed;
    run(qw(cp -p), "$task/git/index", $ENV{GIT_INDEX_FILE} = "$task/git/with-tests");
    my @apply = (qw(git apply --cached --whitespace=nowarn));
    -z "$given/tests.patch" or quietly(@apply, "$given/tests.patch") or run(@apply, '--ignore-whitespace', "$given/tests.patch");
    my %wanted = set records(qw(git ls-files -z));
    my @tests = records(qw(git diff-index --cached --name-only --no-renames -z), $base);
    my %shared = set grep { $changed{$_} && $wanted{$_} && $tracked{$_} && -f && !-l } @tests;
    merge($_, "$given/tests.patch", $base{$_}, output(qw(git cat-file blob), ":$_")) for keys %shared;
    unlink grep !$wanted{$_}, @tests;
    feed([grep { $wanted{$_} && !$shared{$_} } @tests], qw(git checkout-index -f -z --stdin));
    for my $path (grep { /\.rs$/ && $wanted{$_} && !$own_tests{$_} && -f && !-l } keys %changed) {
        my ($tests) = output(qw(git cat-file blob), ":$path") =~ /($INNER_TESTS)/ or next;
        my $text = slurp $path;
        rewrite $path, $text =~ $INNER_TESTS ? $text =~ s/$INNER_TESTS/$tests/r : "$text\n$tests\n";
    }
    # What was built from a solution's version of a file must be built again.
    note_changes({ %tracked, %wanted, %changed }, \%was, keys %changed, @tests, @back, grep $was{$_}, @away);
}

my $verb = shift;
chdir '/app' or die "/app: $!\n";
my %verbs = (advance => \&advance, seal => \&seal, settle => \&settle);
$verbs{$verb}->(@ARGV);
