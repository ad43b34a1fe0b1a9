#!/usr/bin/perl
# Gives manifests the task's own settings for the test runner, and keeps the rest of them as a solver has it.
#
# Usage: runner_settings.pl FOLDER, in /app. FOLDER holds the list `manifests`, the task's version of each of
# them as `manifest0` and so on, and runner_settings.cjs.
use strict;

my ($given) = @ARGV;
my $SECTION = qr/^[ \t]*\[[ \t]*(?:tool[.:]["']?)?pytest\b.*\n?(?:(?![ \t]*\[+[\w."' :-]+\]+\s*(?:#.*)?$).*\n|(?!\[).+\z)*/m;

sub slurp { open my $file, '<:raw', $_[0] or return ''; local $/; scalar <$file> }
sub sections { join "\n", map { s/\s+\z//r . "\n" } $_[0] =~ /$SECTION/g }

my @paths = split /\0/, slurp "$given/manifests";
for my $number (grep { -f $paths[$_] && !-l $paths[$_] } 0 .. $#paths) {
    my ($path, $tasks) = ($paths[$number], "$given/manifest$number");
    if ($path =~ /\.json$/) {
        system 'node', "$given/runner_settings.cjs", "./$path", $tasks;
        next;
    }
    my ($text, $wanted) = (slurp($path), sections(slurp $tasks));
    next if sections($text) eq $wanted;
    open my $file, '>:raw', $path or die "$path: $!\n";
    print $file $text =~ s/$SECTION//gr, "\n$wanted";
}
