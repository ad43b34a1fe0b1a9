#!/usr/bin/perl
# Copies a suite's output. It touches one file at each sign of life, and makes another if a hook is named.
#
# Usage: relay.pl ALIVE NAMED
use strict;
use warnings;

my ($alive, $named) = @ARGV;
my $tail = '';
while (sysread STDIN, my $text, 65536) {
    $tail = substr($tail, -40) . $text;
    if ($tail =~ /hook-(?:node|reporter|ruby)|heragent_witness/ && open my $mark, '>', $named) {
        close $mark;
    }
    syswrite STDOUT, $text;
    utime undef, undef, $alive;
}
