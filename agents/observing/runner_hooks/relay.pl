#!/usr/bin/perl
# Copies a suite's output, and leaves marks in a folder: `alive` is touched at each sign of life, `named` says
# that a hook's file was named, and `untraceable` that a test wanted to trace a process itself.
#
# Usage: relay.pl FOLDER
use strict;
use warnings;

my ($folder) = @ARGV;
my %signs = (
    named => qr/hook-(?:node\.cjs|reporter\.mjs|ruby\.rb)|heragent_witness/,
    untraceable => qr/LeakSanitizer does not work under ptrace|(?i:ptrace)\b.{0,40}Operation not permitted/,
);
my $tail = '';
while (sysread STDIN, my $text, 65536) {
    $tail = substr($tail, -80) . $text;
    for my $name (grep { $tail =~ $signs{$_} } keys %signs) {
        open my $mark, '>', "$folder/$name" or next;
        close $mark;
    }
    syswrite STDOUT, $text;
    utime undef, undef, "$folder/alive";
}
