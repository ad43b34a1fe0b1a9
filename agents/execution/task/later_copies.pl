#!/usr/bin/perl
# Prints the paths, at most 10, at which a solver could read a task's fix in a later copy of the project.
#
#   later_copies.pl GIVEN ROOT APP
#
# It searches the file system of ROOT. APP holds the task's base commit. agents/tasks/later_copies.py writes the
# folder GIVEN, whose files are lists of fields that each end in a NUL:
#
#   sources    For each file that the fix changes, the fields of @SOURCE.
#   packages   For each package that the fix changes, the fields of @PACKAGE.
#   globs      The names of the files and folders that are worth a look.
#   tracked    The base commit's files of such names.
use strict;

my ($given, $root, $app) = @ARGV;
my @SOURCE = qw(file base package named alike added before after);
my @PACKAGE = qw(key name version tag release cached listing);
my ($MAX_PATHS, $MAX_FILES, $MAX_BYTES, $TAIL_BYTES, $MAX_LISTING_BYTES) = (10, 50_000, 2 << 20, 16 << 10, 4 << 20);
my $CACHED = qr{/_cacache/index-v5/|/pip/http[^/]*/};
my $DEPENDENCY = qr{/(?:node_modules|(?:site|dist)-packages|vendor|\.yarn|\.cache|\.m2|\.gradle|_deps)/};

# Returns the end of a file, which is the whole of a small one.
sub text_of {
    my ($path, $bytes) = (@_, $MAX_BYTES);
    return '' unless -f $path;
    open my $file, '<:raw', $path or return '';
    seek $file, -$bytes, 2 if -s $file > $bytes;
    read($file, my $text, $bytes);
    return $text // '';
}

sub output { open my $said, '-|:raw', @_ or die "$_[0]: $!\n"; local $/; return <$said> // '' }
sub fields { open my $file, '<:raw', "$given/$_[0]" or die "$_[0]: $!\n"; local $/ = "\0"; chomp(my @all = <$file>); return @all }
sub squeezed { return $_[0] =~ tr/ \t\r\n\f\x0b//dr }
sub holds { return index($_[0], $_[1]) >= 0 }

sub records {
    my ($name, @keys) = @_;
    my (@fields, @records) = fields($name);
    push @records, { map { $_ => shift @fields } @keys } while @fields;
    return @records;
}

# Returns a text that sorts as the version does. A preview comes before the release of the same number.
sub rank {
    my ($numbers, $rest) = ($_[0] // '') =~ /(\d+(?:\.\d+)*)(.*)/ or return '';
    my ($stage, $count) = lc($rest) =~ /^[._-]?(dev|snapshot|alpha|beta|pre|rc|[abm](?=\d))[._-]?(\d*)/;
    my $order = !$stage ? 'z' : $stage =~ /dev|snapshot/ ? '0' : substr $stage, 0, 1;
    return sprintf '%020s' x 5 . '%s%020s', ((split /\./, $numbers), (0) x 5)[0 .. 4], $order, $count || 0;
}

# Returns the version that a package in the folder `shelf` states, or that its installer noted beside it.
sub version_at {
    my ($shelf, $folder, $name) = @_;
    opendir my $listing, $shelf or return;
    for (sort readdir $listing) { return $1 if /^$name-(\d[^-]*)(?:-py[\d.]+)?\.(?:dist|egg)-info$/i }
    return $1 if join('', map { text_of("$shelf/$_") } qw(vendor.txt vendored.txt)) =~ /^\s*$name==(\S+)/mi;
    return $1 if text_of("$shelf/modules.txt") =~ /^# \Q$folder\E (v\S+)/m;
    return $1 if text_of("$shelf/composer/installed.json") =~ /"name": "\Q$folder\E",\s*"version": "(v?\d[^"]*)"/;
    return $1 if text_of("$shelf/$folder/package.json") =~ /"version"\s*:\s*"(\d[^"]*)"/;
    for (map("/$_", qw(Cargo.toml __init__.py _version.py version.py __about__.py version.rb)), '.py', '.rb') {
        return $1 if text_of("$shelf/$folder$_") =~ /^\s*(?:__version__|version|VERSION)\b[^=\n]*=\s*["'](\d[^"']*)/m;
    }
    return;
}

# Returns whether a path fits a pattern, and then the rank of the version that is there, if one can be read.
sub place {
    my ($path, $pattern, $package) = @_;
    return unless $pattern && $path =~ $pattern;
    my %part = %+;
    return 1, rank($part{version} // version_at(@part{qw(shelf folder)}, "(?:$package->{name}|\Q$part{folder}\E)"));
}

# The repository holds nothing from after the base commit, so whatever it knows is no later.
sub is_in_history {
    my ($path) = @_;
    local $ENV{GIT_DIR} = "$app/.git";
    my $asking = 'git cat-file -t "$(git hash-object --no-filters -- "$1")" 2>/dev/null';
    return -e $ENV{GIT_DIR} && output('sh', '-c', $asking, 'sh', $path);
}

# Tells whether a text has at least half of the longer lines of the base commit's file.
sub is_alike {
    my ($text, $source) = @_;
    my @all = map { squeezed($_) } split /\n/, text_of("$app/$source->{base}");
    my @long = grep { length >= 16 && !m{^(?:#|//|/?\*)} } @all;
    my @some = @long[grep { $_ % (1 + int(@long / 100)) == 0 } 0 .. $#long];
    return @some >= 5 && 2 * grep({ holds($text, $_) } @some) >= @some;
}

# Tells whether every place that the fix changes is still as it was.
sub is_unfixed {
    my ($text, $source) = @_;
    my ($before, $after) = map { [split /\n/, $source->{$_}, -1] } qw(before after);
    for my $hunk (0 .. $#$before) {
        my ($old, $new) = ($before->[$hunk], $after->[$hunk]);
        return 0 if !holds($text, $old) || holds($text, $new) && !holds($old, $new);
    }
    return @$before > 0;
}

sub is_own_output { return index($_[0], "$app/") == 0 && substr($_[0], length $app) !~ $DEPENDENCY }

my %packages = map { $_->{key} => $_ } records('packages', @PACKAGE);
for my $package (values %packages) {
    my ($stated, $tagged) = map { rank($_) } @$package{qw(version tag)};
    $package->{rank} = $stated gt $tagged ? $stated : $tagged;
    # A manifest may name the next release before it is made.
    $package->{unreleased} = $tagged && $stated gt $tagged ? $stated : '';
    $package->{$_} &&= qr/$package->{$_}/ for qw(release cached);
}
my %sources;
for my $source (records('sources', @SOURCE)) {
    $source->{$_} &&= qr/$source->{$_}/ for qw(named alike);
    $source->{added} = [split /\n/, $source->{added}];
    push @{ $sources{ $source->{file} } }, $source;
}

# These hold the versions whose own files were seen to lack the fix, and those whose files may have it.
my (%cleared, %suspect);

sub is_later_file {
    my ($path, $text, $source) = @_;
    my $package = $packages{ $source->{package} };
    my ($added, $held) = (scalar @{ $source->{added} }, scalar grep { holds($text, $_) } @{ $source->{added} });
    # An unrelated file may well have a line or two of the fix, but not many.
    return 1 if $held >= 5 && $held >= 0.8 * $added && !is_in_history($path);
    return 0 if is_own_output($path);
    my ($is_copy, $rank) = place($path, $source->{named}, $package);
    return 1 if 2 * $held > $added && ($is_copy || is_alike($text, $source));
    if (!$is_copy && $source->{alike} && $path =~ $source->{alike} && is_alike($text, $source)) {
        ($is_copy, $rank) = place($path, $source->{alike}, $package);
    }
    return 0 if !$is_copy || $rank && $rank le $package->{rank} && $rank ne $package->{unreleased};
    my $is_harmless = is_unfixed($text, $source) || is_in_history($path);
    ($is_harmless ? \%cleared : \%suspect)->{"$package->{key} $rank"} = 1;
    return !$is_harmless;
}

# A release may be packed, compiled or laid out anew, so its name and version must tell.
sub is_later_release {
    my ($path, $package) = @_;
    return 0 if !$package->{rank} || !$package->{release};
    # A download cache names its files by hash. The end of each gives its address, or lists what it packs.
    my ($fits, $rank) = $path =~ $CACHED
        ? place(text_of($path, $TAIL_BYTES) =~ tr/"\0-\x20/\n/r, $package->{cached}, $package)
        : place($path, $package->{release}, $package);
    return 0 if !$fits || $rank le $package->{rank} || is_own_output($path);
    return 0 if $cleared{"$package->{key} $rank"} && !$suspect{"$package->{key} $rank"};
    # The project's own build may give itself any version.
    return 0 if $path =~ m{/sdists-v\d+/(?:editable|path)/} || text_of("$path/direct_url.json") =~ m{"file://};
    return !$package->{listing} || text_of($path, $MAX_LISTING_BYTES) =~ $package->{listing};
}

my %tracked = map { ("$app/$_" => 1) } fields('tracked');
my @wanted = map { ('-o', '-name', $_) } fields('globs');
my @caches = ('-type', 'f', '(', '-path', '*/_cacache/index-v5/*', '-o', '-path', '*/pip/http*/*', ')');
my @paths = sort grep { !$tracked{$_} } split /\0/, output('find', $root, qw{-xdev -name .git -prune -o (}, @caches, @wanted, qw{) -print0});

my (@found, $read);
for my $path (@paths) {
    my $namesakes = $sources{ $path =~ s{.*/}{}sr } or next;
    next if -l $path;
    # Past the limit, only the files that lie where a copy would are still read.
    next if ++$read > $MAX_FILES && !grep { $_ && $path =~ $_ } map { @$_{qw(named alike)} } @$namesakes;
    my $text = squeezed(text_of($path));
    push @found, $path if grep { is_later_file($path, $text, $_) } @$namesakes;
    last if @found >= $MAX_PATHS;
}
my %found = map { $_ => 1 } @found;
for my $path (grep { !$found{$_} } @paths) {
    last if @found >= $MAX_PATHS;
    push @found, $path if grep { is_later_release($path, $_) } values %packages;
}
print tr/\n/?/r, "\n" for @found;
